"""From CSV to shards with a tokenizer that the same run trains."""

import shutil

import pytest
import torch
import transformers
import yaml
from support.corpus import REPOSITORY, documents, write_csv

import shardsmith
from shardsmith.encode.encoder import Encoder

TINY = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def check_models_run(output, model_class):
    """Each saved config, with fewer and narrower layers, must take the longest rows and learn from them."""
    data = shardsmith.load(output, "train")
    batch = data.collator()(sorted((data[row] for row in range(len(data))), key=lambda row: -len(row["input_ids"]))[:2])
    tokenizer = transformers.AutoTokenizer.from_pretrained(output / "tokenizer")
    for size in ("base", "large"):
        config = transformers.AutoConfig.from_pretrained(output / "tokenizer" / size)
        assert (config.vocab_size, config.pad_token_id) == (len(tokenizer), tokenizer.pad_token_id)
        assert config.eos_token_id == (tokenizer.sep_token_id or tokenizer.eos_token_id)
        config.update(TINY | {"num_decoder_layers": 1})
        assert torch.isfinite(model_class.from_config(config)(**batch).loss)
    return batch["input_ids"].shape[1]


def test_the_example_and_what_edits_to_it_rerun(project):
    config = yaml.safe_load((REPOSITORY / "examples" / "train_tokenizer.yaml").read_text())
    shutil.copytree(REPOSITORY / "examples" / "data", project.folder / "examples" / "data", dirs_exist_ok=True)
    first = project.configure(**config).run("tokenizer_only")
    assert "tokens/word" in first.output
    assert set(first.jobs) >= {"tokenizer", "evaluate"}
    assert not first.jobs["tokenize"]

    assert not project.run().jobs["tokenizer"]
    assert check_models_run(project.output, transformers.AutoModelForMaskedLM) == 512
    assert list(project.meta["evaluation"]["tokenizers"]) == ["trained", "FacebookAI/roberta-base"]
    assert project.meta["tokenizer"]["training"]["sources"]["kitchen"]["repeats"] > 1
    assert Encoder(project.output / "tokenizer").refusal is None
    assert "# kitchen, document 1" in (project.output / "tokenizer_examples.txt").read_text()

    jobs = project.configure(objective={"name": "mlm", "mask_probability": 0.3}, seed=1).run().jobs
    assert (jobs["tokenizer"], jobs["evaluate"], jobs["tokenize"], jobs["mask"]) == (0, 0, 0, 2)

    jobs = project.configure(tokenizer={"train": {"preset": "roberta", "vocab_size": 2000}}).run().jobs
    assert (jobs["split"], jobs["tokenizer"], jobs["tokenize"], jobs["mask"]) == (0, 1, 2, 2)

    # Frozen as the docs say, the tokenizer keeps its shards while a source grows.
    shutil.copytree(project.output / "tokenizer", project.folder / "frozen")
    trained = project.shard_bytes()
    project.configure(tokenizer="frozen").run()
    assert project.shard_bytes() == trained
    with (project.folder / "examples" / "data" / "kitchen.txt").open("a") as file:
        file.write("Serve at once.\n")
    jobs = project.run().jobs
    assert (jobs["tokenizer"], jobs["tokenize"], jobs["mask"]) == (0, 1, 1)


@pytest.mark.parametrize(
    ("preset", "objective", "model_class"),
    [
        ("gpt", "causal", transformers.AutoModelForCausalLM),
        ("bert", "mlm", transformers.AutoModelForMaskedLM),
        ("t5", "span", transformers.AutoModelForSeq2SeqLM),
    ],
)
def test_each_other_preset_feeds_its_model(project, preset, objective, model_class):
    write_csv(project.folder / "corpus.csv", documents(300))
    tokenizer = {"train": {"preset": preset, "vocab_size": 2000}}
    project.configure(sources=["corpus.csv"], tokenizer=tokenizer, objective=objective).run()
    assert Encoder(project.output / "tokenizer").refusal is None
    check_models_run(project.output, model_class)
