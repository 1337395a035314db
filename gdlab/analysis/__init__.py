"""What stored runs say: which of them count, their rankings, and predictions."""
