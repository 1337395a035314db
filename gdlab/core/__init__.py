"""The maths: linear regression and gradient descent, in the notation of CS229."""
