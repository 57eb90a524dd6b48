"""`modelpick run`, which is a client of the HTTP API."""
