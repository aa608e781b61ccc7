# Tokenize ahead and pad while training: unpadded GPT-2 ids, as pickled data frames.
# It fits a trainer that appends EOS itself. tokens_parquet.yaml fits one that does not.
#   snakemake --cores 2 --configfile examples/tokens.yaml
#   snakemake --profile profiles/slurm --configfile examples/tokens.yaml
sources:
  - path: examples/data/inaugural.csv
    column: text
    # For ready-made files, list each as a source with `partition: train`, `valid` or `test`, and drop the shares below.

tokenizer:
  name: openai-community/gpt2
  # The trainer needs a pad token, and GPT-2 has none. Give it the copy in results-tokens/tokenizer/.
  special_tokens: {pad: "<|endoftext|>"}

objective:
  name: tokens # whole documents; the trainer pads each batch, and truncates at 1,024
  # To pad ahead instead, set `length: 1024` and `pad: true`. The shards are then padded; the export never is.

partition:
  valid: 0.2
  test: 0.1

output: results-tokens

export: [pandas] # train.pkl, eval.pkl and test.pkl
