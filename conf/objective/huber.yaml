# Linear regression that outliers pull on less.
name: huber
function: gdlab.core.losses:huber
delta: auto   # the error beyond which the cost grows linearly
