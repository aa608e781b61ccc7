"""The `mask` stage: bare ids to the rows of an objective."""
