"""Predictions from a job's stored graph."""
