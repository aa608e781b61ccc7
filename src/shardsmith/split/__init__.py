"""The `split` stage: sources in, chunks of documents out."""
