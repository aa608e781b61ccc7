"""Code from the docs, run as it stands on the output of the example configs."""

import re
from functools import cache

import datasets
import pytest
import torch
import transformers
import yaml
from support.corpus import REPOSITORY, speeches

import shardsmith

IDS = 256  # the models take ids modulo this, because the logits of a whole vocabulary would take gigabytes


@pytest.fixture(scope="module")
def example(publish):
    @cache
    def output(path):
        config = yaml.safe_load((REPOSITORY / path).read_text())
        return publish(
            {"openings": [speech[:5000] for speech in speeches()]},
            **{key: config[key] for key in ("tokenizer", "objective", "partition")},
        )

    return output


def fold_ids(model, args, batch):
    labels = torch.where(batch["labels"] < 0, batch["labels"], batch["labels"] % IDS)
    return args, batch | {"input_ids": batch["input_ids"] % IDS, "labels": labels}


@pytest.mark.parametrize(
    ("path", "kind"),
    [("config.yaml", transformers.BertForMaskedLM), ("examples/causal.yaml", transformers.LlamaForCausalLM)],
)
def test_the_readme_trains_a_model(example, path, kind, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)
    (code,) = (block for block in blocks if ".batches(" in block)
    (tmp_path / "results").symlink_to(example(path))
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = kind(kind.config_class(vocab_size=IDS, **sizes))
    model.register_forward_pre_hook(fold_ids, with_kwargs=True)
    (valid,) = shardsmith.load("results", "valid").batches(1000)
    before = model.eval()(**valid).loss.item()
    rows, checked = [], []

    @torch.no_grad()
    def check(model, args, batch, output):
        """Each later document in a row has the logits that it would have alone."""
        rows.extend(batch["input_ids"])
        if "position_ids" in batch:
            for row, start in (batch["position_ids"][:, 1:] == 0).nonzero().tolist():
                document = batch["seq_idx"][row] == batch["seq_idx"][row, start + 1]
                alone = model.forward(batch["input_ids"][row, document][None]).logits[0]
                torch.testing.assert_close(output.logits[row, document], alone)
                checked.append(row)

    with model.register_forward_hook(check, with_kwargs=True):
        exec(code, {"model": model})
    assert len(rows) == len(shardsmith.load("results"))
    assert checked or kind is transformers.BertForMaskedLM
    assert model.eval()(**valid).loss.item() < before - 0.002


def test_the_causal_examples_datasets_route_works_in_a_plain_dataloader(example, tmp_path, monkeypatch):
    (code,) = re.findall(r"datasets\.load_dataset\(.*\)", (REPOSITORY / "examples/causal.yaml").read_text())
    (tmp_path / "results-causal").symlink_to(example("examples/causal.yaml"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    batches = torch.utils.data.DataLoader(eval(code)["train"], 32)
    rows = torch.cat([batch["input_ids"] for batch in batches])
    assert rows.dtype == torch.int64
    assert rows.tolist() == [row["input_ids"].tolist() for row in shardsmith.load("results-causal")]
