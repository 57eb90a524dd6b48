"""Uploaded tables: receiving, reading, typing and profiling them."""
