"""All state: the ledger, the blobs and the queue."""
