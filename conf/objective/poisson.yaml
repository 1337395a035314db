# Poisson regression, for a target of counts.
name: poisson
function: gdlab.core.losses:poisson
