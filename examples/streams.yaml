# Token streams for pretraining. Keep the export that your trainer reads: docs/exports.md has the table.
#   snakemake --cores 2 --configfile examples/streams.yaml
sources:
  - {name: speeches, path: examples/data/inaugural.csv, column: text, weight: 0.8}
  - {name: paragraphs, path: examples/data/paragraphs.txt, weight: 0.2}

tokenizer: openai-community/gpt2

objective: tokens # whole documents; these trainers cut their own rows

partition:
  valid: 0.1

mix: true # the most tokens that fit the weights

output: results-streams

export:
  - {name: megatron, per_source: true} # Megatron-LM, which blends the sources' files by the shares in blend.json
  - datatrove # nanotron
  - llmc # llm.c and modded-nanogpt
  - nanogpt
  - npy # build-nanogpt
  - {name: mds, row_length: 2048} # LLM Foundry
  # - litdata # litgpt; it needs `pip install -e ".[litdata]"`
