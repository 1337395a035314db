# Shrinks each step until the cost falls by enough. α is the largest step.
name: armijo
function: gdlab.core.stochastic:armijo
c: 0.3
shrink: 0.5
