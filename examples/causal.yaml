# Concatenate and pack for GPT: full rows of documents joined by EOS.
#   snakemake --cores 2 --configfile examples/causal.yaml
# It needs no export. shardsmith.load("results-causal").batches(8) keeps documents apart and padding out of the loss.
# For a plain DataLoader of ids: datasets.load_dataset("results-causal").with_format("torch", columns=["input_ids"])
sources:
  - path: examples/data/inaugural.csv
    column: text

tokenizer: openai-community/gpt2

objective:
  name: causal
  length: 1024
  add_bos: true # each row is BOS and 1,023 more ids
  packing: concatenate # `best_fit` cuts no document that fits in a row

partition:
  valid: 0.05 # or 0, to train on every document

output: results-causal
