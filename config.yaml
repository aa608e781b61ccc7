# Masked rows for BERT, from the US inaugural addresses. Edit, then run again: only stale shards are rebuilt.
sources:
  - path: examples/data/inaugural.csv # a file, a folder or a glob
    column: text

tokenizer: google-bert/bert-base-uncased # a Hub name or a local path

objective:
  name: mlm # tokens | causal | mlm | span
  length: 128 # longer documents become several rows
  mask_probability: 0.15

partition:
  valid: 0.05 # share of documents held out

output: results
