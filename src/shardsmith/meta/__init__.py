"""The `meta` stage: describe the data set and publish it."""
