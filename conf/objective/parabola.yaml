# (θ − 4)²: one parameter, one minimum.
name: parabola
function: gdlab.core.objectives:parabola
