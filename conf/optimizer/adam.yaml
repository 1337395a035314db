# RMSProp with momentum, both corrected for their start at zero.
name: adam
function: gdlab.core.rules:adam
beta1: 0.9
beta2: 0.999
eps: 1.0e-8
