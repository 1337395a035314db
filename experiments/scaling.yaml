# How much does normalising the features speed up descent?
hydra:
  sweeper:
    params:
      dataset.normalize: true,false
      alpha_scale: 0.5,1,1.8   # auto is half the stable limit, which normalising changes
