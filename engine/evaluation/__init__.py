"""Errors, the winner, and how far both can be trusted."""
