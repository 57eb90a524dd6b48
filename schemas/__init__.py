"""The wire contract: what clients send and get, and what the service hands to the worker."""
