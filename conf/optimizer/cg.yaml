# Conjugate gradients.
name: cg
function: gdlab.core.full_batch:cg
