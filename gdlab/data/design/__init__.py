"""From a table to the design matrix X: which rows and columns, and how each column is encoded."""
