"""How far a result can be trusted: intervals, ties and findings. NumPy only, to start fast."""
