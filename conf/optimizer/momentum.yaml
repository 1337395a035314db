# Steps along a running sum of gradients.
name: momentum
function: gdlab.core.rules:momentum
beta: 0.9
