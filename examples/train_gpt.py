"""Train a tiny GPT on `causal` rows with `Trainer`. Each packed document attends only to itself.

snakemake --cores 2 --configfile examples/causal.yaml
python examples/train_gpt.py [FOLDER [STEPS]]
"""

import sys
import tempfile

from transformers import AutoModelForCausalLM, GPT2Config, Trainer, TrainingArguments, set_seed

import shardsmith


def main(folder="results-causal", steps=100):
    set_seed(0)
    train, valid = shardsmith.load(folder, "train"), shardsmith.load(folder, "valid")
    if train.objective.name != "causal":
        sys.exit(f"{folder} holds `{train.objective.name}` rows, and this script needs `causal`.")
    ids = {
        "vocab_size": train.vocabulary.size,
        "eos_token_id": train.vocabulary.eos,
        "bos_token_id": train.vocabulary.bos,
    }
    config = GPT2Config(**ids, n_positions=train.objective.length, n_embd=64, n_layer=2, n_head=2)
    batch_sizes = {"per_device_train_batch_size": 2, "per_device_eval_batch_size": 2}
    with tempfile.TemporaryDirectory() as checkpoints:
        arguments = TrainingArguments(
            checkpoints, max_steps=int(steps), learning_rate=3e-3, save_strategy="no", **batch_sizes
        )
        model = AutoModelForCausalLM.from_config(config)
        trainer = Trainer(model, arguments, train.collator(), train_dataset=train, eval_dataset=valid)
        before = trainer.evaluate()["eval_loss"]
        trainer.train()
        return before, trainer.evaluate()["eval_loss"]


if __name__ == "__main__":
    print("Validation loss: {:.2f} before, {:.2f} after".format(*main(*sys.argv[1:])))
