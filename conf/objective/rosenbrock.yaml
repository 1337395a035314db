# A narrow curved valley with its minimum at (1, 1).
name: rosenbrock
function: gdlab.core.objectives:rosenbrock
