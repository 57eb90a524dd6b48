"""`auto`: proposes candidates round by round, then their blend. It owns no fitting code."""
