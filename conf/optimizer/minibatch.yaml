# @package _global_
# Mini-batch descent: gd on 32 rows at a time.
optimizer:
  name: gd
  function: gdlab.core.rules:gd
batch_size: 32
