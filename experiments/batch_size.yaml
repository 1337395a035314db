# Which batch size needs the fewest epochs, and which α goes with each?
defaults:
  - override /dataset: synthetic

dataset:
  rows: 20000
  condition: 100

tol: 1.0e-3
epochs: 100
checks_per_epoch: 20

hydra:
  sweeper:
    params:
      batch_size: 1,8,64,512,4096,full
      alpha: logspace(1e-4,1,9)
      seed: range(3)
