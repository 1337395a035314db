# @package _global_
# Batch descent: gd on all rows at once.
optimizer:
  name: gd
  function: gdlab.core.rules:gd
batch_size: full
