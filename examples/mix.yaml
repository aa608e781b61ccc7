# A mixture to a token budget: the large source is sampled, and the small one repeats. See docs/mixing.md.
#   snakemake --cores 2 --configfile examples/mix.yaml
sources:
  - {name: speeches, path: examples/data/inaugural.csv, column: text, weight: 0.6}
  - {name: paragraphs, path: examples/data/paragraphs.txt, weight: 0.4}

tokenizer: openai-community/gpt2

objective: tokens

mix:
  tokens: 120k # leave it out to take the most that fits
  max_repeats: 4

partition:
  valid: 5 # documents

output: results-mix

export: megatron
