# Tokenize ahead and pad while training: unpadded GPT-2 ids, as {train,validation,test}/*.parquet.
#   snakemake --cores 2 --configfile examples/tokens_parquet.yaml
sources:
  - path: examples/data/inaugural.csv
    column: text

tokenizer:
  name: openai-community/gpt2
  # The trainer needs a pad token, and GPT-2 has none. Give it the copy in results-tokens_parquet/tokenizer/.
  special_tokens: {pad: "<|endoftext|>"}

objective:
  name: tokens # whole documents; the trainer pads each batch, and truncates at 1,024
  add_bos: true
  add_eos: true # the trainer adds none, and a model that never sees one never learns to stop

partition:
  valid: 0.2
  test: 0.1

output: results-tokens_parquet

export:
  - name: parquet
    folders: true
    shuffle: true # the trainer reads rows in order
