# @package _global_
# Stochastic descent: gd on one row at a time.
optimizer:
  name: gd
  function: gdlab.core.rules:gd
batch_size: 1
