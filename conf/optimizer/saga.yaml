# @package _global_
# Stochastic descent whose noise each row's last error cancels.
optimizer:
  name: saga
  function: gdlab.core.stochastic:saga
batch_size: 1
