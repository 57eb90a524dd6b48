"""Artifacts that are rendered on request from what a job stored: the CSV files and the report."""
