# UL2's mixture of denoisers for T5: short spans, long spans and prefix-LM, each with its mode token.
#   snakemake --cores 2 --configfile examples/ul2.yaml
#   python examples/train_t5.py results-ul2
sources:
  - path: examples/data/inaugural.csv
    column: text

tokenizer:
  name: google-t5/t5-base
  add_tokens: ["[NLU]", "[S2S]", "[NLG]"] # without this, each prefix is spelled in several tokens

objective:
  name: span
  length: 512
  denoisers: ul2 # or a list of {mean_span, mask_probability, prefix_lm, prefix, weight}
  packing: concatenate # spans of 64 tokens need full rows

partition:
  valid: 0.1

output: results-ul2
