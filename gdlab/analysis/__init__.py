"""What stored runs say: rankings, predictions, figures and reports."""
