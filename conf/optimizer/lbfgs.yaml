# Newton's step, with a Hessian guessed from recent updates.
name: lbfgs
function: gdlab.core.full_batch:lbfgs
memory: 10
