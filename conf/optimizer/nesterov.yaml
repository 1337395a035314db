# Momentum that looks one step ahead.
name: nesterov
function: gdlab.core.rules:nesterov
beta: 0.9
