# Which optimizer fits logistic regression on the breast cancer data soonest?
defaults:
  - override /dataset: breast_cancer
  - override /objective: logistic

l2: 0.001   # without a penalty the classes separate, and θ has no optimum
tol: 1.0e-6

grids:   # auto allows for the steepest place; near the optimum J is far flatter
  - {optimizer: gd, alpha_scale: "1,10,30,100"}
  - {optimizer: "momentum,nesterov", alpha_scale: "1,10,30,100"}
  - {optimizer: "adagrad,adam", alpha_scale: "1,3,10,30"}
  - {optimizer: "armijo,barzilai_borwein,polyak,cg,lbfgs,newton"}
