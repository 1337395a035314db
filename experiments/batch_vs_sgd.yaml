# Which gets close to the optimum in the fewest epochs: batch, mini-batch or stochastic descent?
defaults:
  - override /dataset: diabetes

tol: 1.0e-3   # noisy methods seldom get much closer
epochs: 2000

hydra:
  sweeper:
    params:
      seed: range(5)

grids:   # smaller batches need a smaller α
  - {batch_size: full, alpha: "0.03,0.1,0.3,0.45,0.6"}
  - {batch_size: 32, alpha: "0.003,0.01,0.03,0.1"}
  - {batch_size: 1, alpha: "0.0001,0.0003,0.001,0.003"}
