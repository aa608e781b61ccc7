"""Train a tiny T5 on `span` rows in a plain PyTorch loop, with fresh masks and batches of similar length.

snakemake --cores 2 --configfile examples/span.yaml
python examples/train_t5.py [FOLDER [STEPS]]
"""

import sys
from itertools import chain, islice, repeat

import torch
from transformers import T5Config, T5ForConditionalGeneration

import shardsmith


def main(folder="results-span", steps=100):
    torch.manual_seed(0)
    train, valid = shardsmith.load(folder, "train", remask=True), shardsmith.load(folder, "valid")
    if train.objective.name != "span":
        sys.exit(f"{folder} holds `{train.objective.name}` rows, and this script needs `span`.")
    pad = train.vocabulary.filler
    ids = {"vocab_size": train.vocabulary.size, "pad_token_id": pad, "decoder_start_token_id": pad}
    model = T5ForConditionalGeneration(T5Config(**ids, d_model=64, d_kv=32, d_ff=256, num_layers=2, num_heads=2))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

    before = mean_loss(model, valid.batches(8))
    model.train()
    epochs = repeat(train.batches(8, by_length=True))
    for batch in islice(chain.from_iterable(epochs), int(steps)):
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return before, mean_loss(model, valid.batches(8))


@torch.no_grad()
def mean_loss(model, batches):
    model.eval()
    return sum(model(**batch).loss.item() for batch in batches) / len(batches)


if __name__ == "__main__":
    print("Validation loss: {:.2f} before, {:.2f} after".format(*main(*sys.argv[1:])))
