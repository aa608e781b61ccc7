"""The `partition` stage: a label for every document."""
