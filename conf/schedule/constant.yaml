# The same α throughout.
name: constant
function: gdlab.core.schedules:constant
