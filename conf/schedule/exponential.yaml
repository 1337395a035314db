# Multiplies α by a rate over each epoch.
name: exponential
function: gdlab.core.schedules:exponential
rate: 0.99
