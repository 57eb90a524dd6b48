"""The table, its target, the split, and the encoders that turn columns into numbers."""
