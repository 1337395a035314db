# Do SAGA and SVRG get through SGD's noise floor on logistic regression?
defaults:
  - override /dataset: breast_cancer
  - override /objective: logistic

l2: 0.01
batch_size: 1
epochs: 300
tol: 1.0e-10

grids:
  - {optimizer: gd, alpha_scale: "0.03,0.1,0.3,1", seed: "range(3)"}
  - {optimizer: "saga,svrg", alpha_scale: "3,10,30,100", seed: "range(3)"}
