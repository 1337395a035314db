# @package _global_
# Stochastic descent whose noise a snapshot of the whole gradient cancels.
optimizer:
  name: svrg
  function: gdlab.core.stochastic:svrg
  passes: 2   # over the rows between two snapshots
batch_size: 1
