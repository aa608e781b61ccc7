# Tokenize ahead and pad while training: unpadded GPT-2 ids, as pickled data frames.
#   snakemake --cores 2 --configfile examples/tokens.yaml
#   snakemake --profile profiles/slurm --configfile examples/tokens.yaml
sources:
  - path: examples/data/inaugural.csv
    column: text
    # For ready-made files, list each as a source with `partition: train`, `valid` or `test`, and drop the shares below.

tokenizer: openai-community/gpt2

objective:
  name: tokens # whole documents; the trainer pads each batch, and truncates at 1,024
  add_eos: true # GPT-2's tokenizer adds none, and a model that never sees one never learns to stop
  # To pad ahead instead, set `length: 1024` and `pad: true`. The shards are then padded; the export never is.

partition:
  valid: 0.2
  test: 0.1

output: results-tokens

export: [pandas] # train.pkl, eval.pkl and test.pkl
