"""`auto`: proposes candidates round by round, and ends with their blend. It owns no fitting code."""
