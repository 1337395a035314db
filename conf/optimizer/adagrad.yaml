# Divides each step by the root of all squared gradients so far.
name: adagrad
function: gdlab.core.rules:adagrad
eps: 1.0e-10
