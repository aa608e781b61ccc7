"""The `tokenize` stage: text to bare ids, on the fastest engine that agrees with the reference."""
