"""Saved tokenizers in `transformers` 4, which many trainers pin. `make test` builds its environment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.corpus import BERT, GPT2, ROBERTA, T5, paragraphs
from support.requirements import require
from support.tokenizer_zoo import SMOLLM, from_hub, saved, sentencepiece_model
from support.training import Corpus

from shardsmith.tokenizer.training.presets import PRESETS

ENVIRONMENT = Path(os.environ.get("SHARDSMITH_TRANSFORMERS_4", Path(__file__).parents[2] / ".venv-transformers-4"))
TEXTS = [*paragraphs()[:20], "Café  ÉTÉ\n\t中文 \x85 😀 ", "a <mask> b[MASK]<extra_id_3> </s><|endoftext|> <new>c", ""]

OBSERVE = """
import json, sys, transformers

def observe(folder, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    encoded = tokenizer(texts, verbose=False)
    return {
        "single": dict(encoded),
        "pair": dict(tokenizer("One.", "Two.")),
        "decoded": [tokenizer.decode(ids) for ids in encoded["input_ids"]],
        "size": len(tokenizer),
        "special": sorted(set(tokenizer.all_special_ids)),
        "roles": [getattr(tokenizer, f"{role}_token_id") for role in "pad bos eos unk mask cls sep".split()],
        "chat_template": tokenizer.chat_template,
    }

folders, texts = json.load(sys.stdin)
print(json.dumps([transformers.__version__, {name: observe(folder, texts) for name, folder in folders.items()}]))
"""


def observed(python, folders):
    request = json.dumps([{name: str(folder) for name, folder in folders.items()}, TEXTS])
    run = subprocess.run([python, "-c", OBSERVE], input=request, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(run.stdout)


@pytest.fixture
def folders(fetch, local_bert, tmp_path):
    require((ENVIRONMENT / "bin/python").exists(), "needs transformers 4: run `make test`")
    found = {name: saved(name)[1] for name in (GPT2, BERT, T5, ROBERTA, SMOLLM, "prefix space")}
    (tmp_path / "spiece.model").write_bytes(sentencepiece_model())
    from_hub(ROBERTA).backend_tokenizer.model.save(str(tmp_path))
    shutil.copy(saved(T5)[1] / "tokenizer.json", tmp_path)
    bare = [local_bert, *(tmp_path / name for name in ("spiece.model", "vocab.json", "tokenizer.json"))]
    found |= {Path(file).name: fetch(file, add_tokens=["<new>"]) for file in bare}
    corpus = Corpus(tmp_path, {"speeches": paragraphs()[:50]})
    for preset in PRESETS:
        found[preset] = corpus.train(preset=preset).folder
        found[f"{preset}/base"] = found[preset] / "base"
    return found


def test_transformers_4_and_5_read_every_saved_tokenizer_alike(folders):
    (old_version, old), (_, new) = observed(ENVIRONMENT / "bin/python", folders), observed(sys.executable, folders)
    assert old_version.startswith("4.")
    for name in folders:
        assert old[name] == new[name], name
    for name in (GPT2, BERT, T5, ROBERTA, SMOLLM):
        original = from_hub(name)
        assert old[name]["single"] == dict(original(TEXTS, verbose=False)), name
        assert old[name]["chat_template"] == original.chat_template


def test_merges_are_strings_which_is_all_that_older_releases_read():
    assert json.loads((saved(GPT2)[1] / "tokenizer.json").read_bytes())["model"]["merges"][0] == "Ġ t"
