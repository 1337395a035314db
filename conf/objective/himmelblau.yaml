# Four minima of equal depth.
name: himmelblau
function: gdlab.core.objectives:himmelblau
