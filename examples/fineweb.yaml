# FineWeb's recipe: its filters in its order, then near-dedup, and decontamination besides.
#   pip install -e ".[language]"
#   snakemake --cores 2 --configfile examples/fineweb.yaml
# Add `--config limit=20` for a trial. results-fineweb/report.html shows what each rule dropped.
sources:
  - path: examples/data/inaugural.csv
    # where: {language_score: {min: 0.65}, host: {not: [spam.example]}}

filters:
  - language: [en]
  - gopher_repetition
  - gopher_quality # or move a threshold: {gopher_quality: {min_words: 20}}
  - c4
  - fineweb

dedup: near

# Name your benchmarks here. This file stands in for one.
decontaminate:
  - path: examples/data/questions.jsonl
    column: question

tokenizer: openai-community/gpt2

objective:
  name: causal
  length: 1024

output: results-fineweb
