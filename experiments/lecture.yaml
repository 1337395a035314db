# Does batch descent with α = 0.01 give the lecture's θ for the Portland houses after 400 epochs?
alpha: 0.01
epochs: 400
tol: 0
