"""gdlab beside its peers, on the same data and work. `make bench` runs them all."""
