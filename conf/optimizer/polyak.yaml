# Steps by how far the cost is above its lowest. α is the largest step.
name: polyak
function: gdlab.core.rules:polyak
c: 0.5
