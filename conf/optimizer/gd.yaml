# Plain gradient descent: θ ← θ − α ∇J.
name: gd
function: gdlab.core.rules:gd
