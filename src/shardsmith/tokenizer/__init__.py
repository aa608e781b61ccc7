"""The `tokenizer` stage: fetch or train a tokenizer once, and save it for every later job."""
