# Denoising for T5: inputs with sentinels and their targets, as joblib files.
#   snakemake --cores 2 --configfile examples/span.yaml
sources:
  - path: examples/data/paragraphs.txt # a document to a line

tokenizer: google-t5/t5-base

objective:
  name: span
  length: 512 # a longer document is cut after the last sentence that fits
  mask_probability: 0.15
  independent: true # token by token; remove this for T5's own spans, of mean length 3
  min_tokens: 4 # of text, so five with EOS
  max_unknown: 0.05

partition:
  valid: 0.2

output: results-span

export:
  - name: joblib # dataset_1.jbl, dataset_2.jbl, ... and a meta file that lists them
    tokens_per_file: 30000000
