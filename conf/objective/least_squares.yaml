# Linear regression on the dataset.
name: least_squares
