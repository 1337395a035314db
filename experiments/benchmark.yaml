# Which optimizer does best over eight problems, when each has its best α on each?
tol: 1.0e-6
epochs: 2000

hydra:
  sweeper:
    params:
      optimizer: gd,momentum,nesterov,adagrad,adam
      alpha_scale: logspace(0.03125,1024,16)   # powers of 2

grids:
  - {dataset: "portland,diabetes"}
  - {dataset: synthetic, dataset.condition: "10,100,1000"}
  - {dataset: breast_cancer, objective: logistic, l2: 0.001}
  - {dataset: synthetic, dataset.rows: 200, dataset.response: binary, objective: logistic, dataset.condition: "10,1000"}
