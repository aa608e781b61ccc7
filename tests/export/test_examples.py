"""Each example config builds under Snakemake, and gives its trainer what that expects."""

import json
import shutil

import datasets
import joblib
import pandas as pd
import torch
import yaml
from support.corpus import REPOSITORY, T5, speeches, write_csv
from support.masking import real_tokenizer
from transformers import PreTrainedTokenizerFast

EOT = 50256


def build(project, name):
    project.config["output"] = f"results-{name}"
    return project.run("--configfile", str(REPOSITORY / "examples" / f"{name}.yaml"))


def example(name):
    """Its config, for a build in this process."""
    config = yaml.safe_load((REPOSITORY / "examples" / f"{name}.yaml").read_text())
    for source in config["sources"]:
        source["path"] = str(REPOSITORY / source["path"])
    del config["output"]
    return config


def pad_id(output, meta):
    return PreTrainedTokenizerFast.from_pretrained(output / meta["tokenizer"]["path"]).pad_token_id


def test_tokens_fit_a_loader_that_appends_eos_and_pads(project):
    build(project, "tokens")
    frames = [pd.read_pickle(project.output / f"export/pandas/{name}.pkl") for name in ("train", "eval", "test")]
    assert len(frames[0]) > len(frames[1]) > len(frames[2]) > 0
    tokenizer, _ = real_tokenizer("openai-community/gpt2")
    assert sorted(pd.concat(frames).iloc[:, 0]) == sorted(tokenizer(speeches())["input_ids"])
    assert pad_id(project.output, project.meta) == EOT

    assert not build(project, "tokens").jobs
    shutil.rmtree(project.output / "export")
    assert build(project, "tokens").jobs == {"export": 1}


def test_tokens_parquet_fit_a_loader_that_reads_folders_in_order_and_adds_nothing(exporter):
    folder = exporter.run(**example("tokens_parquet")).folder("parquet")
    rows = {}
    for name in ("train", "validation", "test"):
        frame = pd.concat(map(pd.read_parquet, sorted(folder.glob(f"{name}/*.parquet"))))
        rows[name] = [row.values[0].tolist() for _, row in frame.iterrows()]
    tokenizer, _ = real_tokenizer("openai-community/gpt2")
    expected = [[EOT, *ids, EOT] for ids in tokenizer(speeches())["input_ids"]]
    assert sorted(rows["train"] + rows["validation"] + rows["test"]) == sorted(expected)
    assert sorted(rows["train"]) == sorted(exporter.ids("train")) and rows["train"] != exporter.ids("train")
    assert pad_id(exporter.build.output, exporter.meta) == EOT


def test_streams(exporter):
    exporter.run(**example("streams"))
    assert (exporter.folder("megatron") / "blend.txt").read_text().split()[::2] == ["0.8", "0.2"]
    assert (exporter.folder("nanogpt") / "val.bin").stat().st_size > 0


def test_span_keeps_a_text_of_five_tokens_with_its_eos(exporter, tmp_path):
    texts = ["one two three", "one two three four"]
    assert list(map(len, real_tokenizer(T5)[0](texts)["input_ids"])) == [4, 5]
    source = str(write_csv(tmp_path / "short.csv", texts))
    exporter.run(**example("span") | {"sources": [source], "tokenizer": T5, "partition": {"valid": 0}})
    assert (exporter.meta["train_size"], exporter.meta["total"]["dropped"]) == (1, {"min_tokens": 1})


def test_span(project):
    build(project, "span")
    folder = project.output / "export" / "joblib"
    meta = json.loads((folder / "dataset_meta.json").read_text())
    assert (meta["train"], meta["valid"]) == (["dataset_1.jbl"], ["dataset_2.jbl"])
    assert meta["train_size"] > 2 * meta["valid_size"] > 0
    inputs, targets = joblib.load(folder / "dataset_1.jbl")
    assert len(inputs) > project.meta["total"]["documents"]["train"]  # some were cut
    masked = shown = 0
    for row, target in zip(inputs, targets, strict=True):
        sentinels = [token for token in row if token >= 32_000]
        assert sentinels == [token for token in target if token >= 32_000]
        assert sentinels == list(range(32_099, 32_099 - len(sentinels), -1))
        assert len(row) <= 512 and target[0] == 32_099 and row[-1] == target[-1] == 1 and min(target) > 0
        masked, shown = masked + len(target) - len(sentinels) - 1, shown + len(row) - len(sentinels) - 1
    assert 0.14 < masked / (masked + shown) < 0.16


def test_causal(project, tmp_path):
    build(project, "causal")
    loaded = datasets.load_dataset(str(project.output), cache_dir=str(tmp_path / "datasets")).with_format("torch")
    ids = torch.cat([loaded[partition][:]["input_ids"] for partition in ("train", "validation")])
    assert ids.dtype == torch.int64 and ids.shape[1] == 1024 and (ids[:, 0] == EOT).all()
    assert (ids != EOT).sum() == project.meta["total"]["tokens"]["read"]


def test_domains(project):
    build(project, "domains")
    assert project.meta["total"]["dropped"] == {}
    for partition, name in (("train", "train"), ("valid", "val")):
        folder = project.output / "export" / "torch" / name
        assert len(list(folder.iterdir())) == 4
        ids, labels, attention = (
            torch.cat(torch.load(folder / f"{name}_{column}0.pt"))
            for column in ("input_ids", "labels", "attention_mask")
        )
        domains = (project.folder / f"examples/data/domains/{partition}.csv").read_text().splitlines()[1:]
        assert ids.shape == (len(domains), 64)
        unknown, mask = 1, 4
        assert not (ids == unknown).any()
        assert (labels != -100).any(dim=1).all() and (labels[ids == mask] > mask).all()
        assert (labels[attention == 0] == -100).all()
