# Masked domain names for BERT, with a vocabulary of their own, as padded torch tensors.
#   snakemake --cores 2 --configfile examples/domains.yaml
sources:
  - path: examples/data/domains/train.csv
    column: domain
    partition: train
  - path: examples/data/domains/valid.csv
    column: domain
    partition: valid

# To have the rows held out for you, take `partition` off the sources, and keep each host on one side:
# partition: {valid: 0.15, group_by: host}

tokenizer: examples/data/domains/vocab.txt # a bare WordPiece vocabulary

objective:
  name: mlm
  length: 64
  overflow: truncate
  pad: true
  mask_probability: 0.15
  mask_token_share: 0.8 # of those, this share becomes [MASK]...
  random_token_share: 0.1 # ...and this a random token; the rest stay

output: results-domains

export:
  - name: torch # train/train_input_ids0.pt, val/val_labels0.pt and so on
    rows_per_file: 200000
    valid_rows_per_file: 40000
