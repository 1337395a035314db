# Which optimizer converges soonest on diabetes, when each that needs one has its own range of α?
defaults:
  - override /dataset: diabetes

tol: 1.0e-6

grids:
  - {optimizer: gd, alpha: "0.1,0.3,0.45,0.49,0.5"}
  - {optimizer: sequential, alpha: "0.5,1,1.5,1.7,1.9"}
  - {optimizer: momentum, alpha: "0.03,0.1,0.3,0.6,0.9"}
  - {optimizer: nesterov, alpha: "0.03,0.1,0.2,0.3,0.35"}
  - {optimizer: adagrad, alpha: "logspace(3,3000,7)"}
  - {optimizer: rmsprop, alpha: "logspace(0.01,1,5)"}
  - {optimizer: adam, alpha: "logspace(0.3,300,7)"}
  - {optimizer: schedule_free, alpha: "0.1,0.3,1,2,3"}
  - {optimizer: "svrg,saga", alpha_scale: "0.3,1,2,3,5,10"}
  - {optimizer: "armijo,barzilai_borwein,polyak,cg,lbfgs,newton"}
