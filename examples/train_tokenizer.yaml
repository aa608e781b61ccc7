# Train a RoBERTa-style tokenizer on a mix of two sources, compare it with roberta-base, and mask rows with it.
#
#   snakemake tokenizer_only --cores 2 --configfile examples/train_tokenizer.yaml
#   snakemake --cores 2 --configfile examples/train_tokenizer.yaml
sources:
  - name: speeches
    path: examples/data/inaugural.csv
  - name: kitchen
    path: examples/data/kitchen.txt

tokenizer:
  train:
    preset: roberta # roberta | gpt | bert | t5
    vocab_size: 64000 # more than this small corpus can fill; the run says how many entries it found
    cased: false
    max_length: 512
    max_documents: 10000000
    alpha: 0.2 # a source's share follows its size to this power, so the small one is repeated

evaluation:
  baselines: [FacebookAI/roberta-base]
  documents: 1000

objective:
  name: mlm
  length: 512

output: results-tokenizer
