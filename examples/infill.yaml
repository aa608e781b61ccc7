# Fill in the middle: half of the documents are cut in three, and their middles go last.
#   snakemake --cores 2 --configfile examples/infill.yaml
#   python examples/train_gpt.py results-infill
sources:
  - path: examples/data/functions.jsonl
    fim: 0.5 # or {rate: 0.5, spm: 0.5}

tokenizer:
  name: openai-community/gpt2
  add_tokens: ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"] # a code model's tokenizer has its own

objective:
  name: causal
  length: 128

partition:
  valid: 0.2

output: results-infill
