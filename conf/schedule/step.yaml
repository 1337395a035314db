# Multiplies α by a factor at regular intervals.
name: step
function: gdlab.core.schedules:step
factor: 0.5
every: 100   # epochs
