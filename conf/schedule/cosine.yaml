# Half a cosine wave from α down to the last epoch.
name: cosine
function: gdlab.core.schedules:cosine
floor: 0   # the final share of α
