"""Tables as their sources hold them, and what their columns mean: numbers, labels or dates."""
