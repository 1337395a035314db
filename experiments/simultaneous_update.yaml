# What changes when θ₀ moves before θ₁'s derivative is taken? It is another algorithm, and here a faster one.
dataset:
  intercept: false   # two parameters, so that their path can be drawn whole
  target: price      # size and bedrooms are strongly correlated

hydra:
  sweeper:
    params:
      optimizer: gd,sequential
      alpha: 0.04
