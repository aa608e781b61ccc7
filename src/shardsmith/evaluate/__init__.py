"""The `evaluate` stage: how well tokenizers fit the corpus."""
