# Takes each step size from the last change of the gradient.
name: barzilai_borwein
function: gdlab.core.full_batch:barzilai_borwein
window: 10
