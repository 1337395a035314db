# Does a decaying α take stochastic descent below the noise floor of a constant one?
defaults:
  - override /dataset: diabetes
  - override /optimizer: sgd

tol: 1.0e-4
epochs: 2000

hydra:
  sweeper:
    params:
      seed: range(5)

grids:
  - {schedule: constant, alpha: "0.001,0.01"}
  - {schedule: inverse_time, alpha: 0.01, schedule.c2: "100,10000"}
  - {schedule: exponential, alpha: 0.01, schedule.rate: 0.98}
  - {schedule: cosine, alpha: 0.01}
