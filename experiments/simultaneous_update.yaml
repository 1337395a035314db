# What changes when θ₀ moves before θ₁'s derivative is taken? It becomes Gauss–Seidel, here a faster method.
dataset:
  features: [bedrooms]
  normalize: false   # so that x₀ = 1 and x₁ are strongly correlated

hydra:
  sweeper:
    params:
      optimizer: gd,sequential
      alpha: 0.21
