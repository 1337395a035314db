# The lecture's c1/(t + c2), where t counts updates.
name: inverse_time
function: gdlab.core.schedules:inverse_time
c1: null   # α·c2
c2: 1000
