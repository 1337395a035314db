"""What is minimised: a linear model on data, or a plain function of θ."""
