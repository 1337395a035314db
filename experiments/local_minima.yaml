# Does the starting point decide which minimum descent reaches?
defaults:
  - override /objective: himmelblau

alpha: 0.005

hydra:
  sweeper:
    params:
      init: "[1,1],[-1,1],[-1,-2],[1,-3]"
