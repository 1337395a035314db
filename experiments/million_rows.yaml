# On a million rows, does stochastic descent get there before batch descent has read the data once?
defaults:
  - override /dataset: synthetic

dataset:
  rows: 1000000
  columns: 20

tol: 1.0e-3

grids:
  - {batch_size: full, alpha_scale: "1,1.8"}
  - {batch_size: 1, alpha: "0.0001,0.0003,0.003", epochs: 2, checks_per_epoch: 1000, seed: range(3)}
