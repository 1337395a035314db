# Newton's method, with a line search.
name: newton
function: gdlab.core.full_batch:newton
