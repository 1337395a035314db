# Random linear data of any size, with the condition number that you choose.
name: synthetic
function: gdlab.data.builtin:synthetic
rows: 1000
columns: 10
noise: 1.0      # standard deviation of the noise on y
condition: 10   # of the curvature of J after normalising; dataset.seed draws the data
response: real  # or binary, for objective=logistic; or counts, for objective=poisson
