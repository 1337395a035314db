# Divides each step by the root mean square of recent gradients.
name: rmsprop
function: gdlab.core.rules:rmsprop
beta: 0.99
eps: 1.0e-8
