# Reports a running mean, so that α need not decay.
name: schedule_free
function: gdlab.core.rules:schedule_free
beta: 0.9
