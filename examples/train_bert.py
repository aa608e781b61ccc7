"""Train a tiny BERT on `mlm` rows with `Trainer`, masking them afresh every epoch.

snakemake --cores 2
python examples/train_bert.py [FOLDER [STEPS]]
"""

import sys
import tempfile

from transformers import BertConfig, BertForMaskedLM, Trainer, TrainingArguments, set_seed

import shardsmith


def main(folder="results", steps=100):
    set_seed(0)
    train, valid = shardsmith.load(folder, "train", remask=True), shardsmith.load(folder, "valid")
    if train.objective.name != "mlm":
        sys.exit(f"{folder} holds `{train.objective.name}` rows, and this script needs `mlm`.")
    config = BertConfig(
        vocab_size=train.vocabulary.size,
        pad_token_id=train.vocabulary.pad,
        max_position_embeddings=train.objective.length,
        hidden_size=64,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    with tempfile.TemporaryDirectory() as checkpoints:
        trainer = Trainer(
            BertForMaskedLM(config),
            TrainingArguments(checkpoints, max_steps=int(steps), learning_rate=3e-3, save_strategy="no"),
            data_collator=train.collator(),
            train_dataset=train,
            eval_dataset=valid,
        )
        before = trainer.evaluate()["eval_loss"]
        trainer.train()
        return before, trainer.evaluate()["eval_loss"]


if __name__ == "__main__":
    print("Validation loss: {:.2f} before, {:.2f} after".format(*main(*sys.argv[1:])))
