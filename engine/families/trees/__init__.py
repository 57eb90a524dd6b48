"""What the boosting and forest families share."""
