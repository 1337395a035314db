# How does α change batch descent, from a crawl to divergence?
tol: 1.0e-6

hydra:
  sweeper:
    params:
      alpha: 0.003,0.01,0.03,0.1,0.3,0.9,1.1,1.2
