"""The user's own code: loading it, and noticing that it has changed. gdlab's own comes in the same way."""
