"""The `tokenizer` job, for each place that a tokenizer can come from."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import sentencepiece
import tokenizers
from support.corpus import BERT, GPT2, MINILM, ROBERTA, T5, paragraphs
from support.tokenizer_zoo import expected_ids, from_hub, saved, sentencepiece_model
from transformers import AutoTokenizer

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.encode.encoder import Encoder
from shardsmith.store.cache import Cache
from shardsmith.store.files import read_json
from shardsmith.store.vocabulary import Vocabulary
from shardsmith.tokenizer import stage
from shardsmith.tokenizer.origin import origin
from shardsmith.tokenizer.saving import save_tokenizer

TEXTS = [*paragraphs()[:30], "Café ------- ÉTÉ"]
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def fetch(cache):
    """Run the job, and return the folder and the manifest."""

    def run(name, **settings):
        key = cache.freeze("tokenizer", **origin(Tokenizer(name=str(name), **settings)))
        stage.run(cache, 1, key)
        manifest = read_json(cache.manifest("tokenizer", key))
        return cache.tokenizer(manifest["hash"]), manifest

    return run


def write_vocabulary(folder, pieces, newline="\n"):
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8", newline=newline)
    return folder / "vocab.txt"


@pytest.mark.parametrize("name", [BERT, T5, MINILM])
def test_the_hub_and_a_copy_of_the_result_give_one_hash(name, fetch, cache, tmp_path):
    folder, manifest = fetch(name)
    assert re.fullmatch("[0-9a-f]{40}", manifest["commit"])
    assert (manifest["name"], manifest["engine"]) == (name, "tokie")
    assert sorted(cache.root / file for file in manifest["files"]) == sorted(folder.iterdir())
    copied = fetch(shutil.copytree(folder, tmp_path / "copy"))[1]
    assert (copied["hash"], copied["commit"]) == (manifest["hash"], None)
    assert expected_ids(AutoTokenizer.from_pretrained(folder), TEXTS) == expected_ids(from_hub(name), TEXTS)


def test_a_revision_is_fetched_and_recorded(fetch):
    commit = fetch(BERT)[1]["commit"]
    assert fetch(BERT, revision=commit)[1]["commit"] == commit


def test_a_cached_tokenizer_loads_offline(fetch, cache):
    manifest = fetch(BERT)[1]
    key = cache.freeze("tokenizer", **origin(Tokenizer(name=BERT)))
    cache.manifest("tokenizer", key).unlink()
    job = (
        "import pathlib, sys; from shardsmith.store.cache import Cache; from shardsmith.tokenizer.stage import run; "
        "run(Cache(pathlib.Path(sys.argv[1])), 1, sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", job, cache.root, key], check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert read_json(cache.manifest("tokenizer", key)) == manifest


def test_a_lost_file_comes_back(fetch):
    folder, _ = fetch(BERT)
    (folder / "tokenizer.json").unlink()
    assert (fetch(BERT)[0] / "tokenizer.json").exists()


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        (GPT2, {"eos": 50256, "pad": None, "mask": None}),
        (ROBERTA, {"bos": 0, "pad": 1, "eos": 2, "unk": 3, "mask": 50264}),
        (BERT, {"pad": 0, "unk": 100, "eos": 102, "mask": 103, "prefix": [101]}),
        (T5, {"pad": 0, "eos": 1, "unk": 2, "sentinels": list(range(32099, 31999, -1))}),
    ],
)
def test_a_bare_tokenizer_json(name, roles, fetch, tmp_path):
    folder, _ = fetch(shutil.copy(saved(name)[1] / "tokenizer.json", tmp_path))
    assert {role: getattr(Vocabulary.load(folder), role) for role in roles} == roles
    expected = expected_ids(from_hub(name), TEXTS)
    assert Encoder(folder).encode(TEXTS).tolist() == expected
    assert expected_ids(AutoTokenizer.from_pretrained(folder), TEXTS) == expected


def test_a_bare_vocab_txt_is_bert(fetch, tmp_path):
    vocabulary = from_hub(BERT).get_vocab()
    folder, _ = fetch(write_vocabulary(tmp_path, sorted(vocabulary, key=vocabulary.get)))
    assert Encoder(folder).encode(TEXTS).tolist() == expected_ids(from_hub(BERT), TEXTS)
    assert Vocabulary.load(folder) == Vocabulary.load(saved(BERT)[1])
    assert fetch(tmp_path)[0] == folder  # a folder that holds nothing else


@pytest.mark.parametrize(
    ("pieces", "lowercase", "ids"),
    [(["a", "<S>"], None, [5]), (["a", "A"], None, [6]), (["a", "A"], True, [5]), (["a", "b"], False, [1])],
)
def test_the_case_of_a_vocab_txt(pieces, lowercase, ids, fetch, tmp_path):
    folder, _ = fetch(write_vocabulary(tmp_path, SPECIALS + pieces, newline="\r\n"), lowercase=lowercase)
    assert Encoder(folder).encode(["A"]).tolist() == [ids]
    assert expected_ids(AutoTokenizer.from_pretrained(folder), ["A"]) == [ids]


def test_roles_can_be_set_and_none_is_made_up(fetch, tmp_path):
    path = write_vocabulary(tmp_path, ["?", "<s>", "</s>", "HIDE", "a", "b"])
    with pytest.raises(UserError, match=r"special_tokens\.unk"):
        fetch(path)
    folder, _ = fetch(path, special_tokens={"unk": "?", "mask": "HIDE"})
    found = Vocabulary.load(folder)
    assert (found.size, found.unk, found.mask, found.pad, found.prefix, found.suffix) == (6, 0, 3, None, [1], [2])
    assert len(AutoTokenizer.from_pretrained(folder)) == 6
    assert Encoder(folder).encode(["A c"]).tolist() == [[4, 0]]


def test_a_hub_tokenizer_takes_a_role_from_its_own_vocabulary(fetch):
    folder, _ = fetch(BERT, special_tokens={"bos": "[unused0]"})
    assert Vocabulary.load(folder).bos == AutoTokenizer.from_pretrained(folder).bos_token_id == 1
    with pytest.raises(UserError, match=r"special_tokens\.bos"):
        fetch(BERT, special_tokens={"bos": "<new>"})


@pytest.mark.parametrize(
    ("options", "engine"),
    [({}, "tokie"), ({"model_type": "bpe"}, "tokenizers"), ({"user_defined_symbols": ["<mask>"]}, "tokenizers")],
)
def test_a_sentencepiece_model(options, engine, fetch, tmp_path):
    path = tmp_path / "spiece.model"
    path.write_bytes(sentencepiece_model(**options))
    folder, manifest = fetch(path)
    expected = sentencepiece.SentencePieceProcessor(str(path)).encode(TEXTS[:-1])
    assert Encoder(folder).encode(TEXTS[:-1]).tolist() == expected
    assert expected_ids(AutoTokenizer.from_pretrained(folder), TEXTS[:-1]) == expected
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in folder.iterdir())
    found = Vocabulary.load(folder)
    assert (found.unk, found.bos, found.eos, manifest["engine"]) == (0, 1, 2, engine)


def test_stored_padding_and_truncation_are_off_in_the_copy_alone(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    save_tokenizer(tokenizer, tmp_path)
    assert tokenizer.backend_tokenizer.truncation and tokenizer.backend_tokenizer.padding
    copy = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert [len(copy.encode("word " * count)) for count in (1, 1000)] == [3, 1002]


def test_the_key_follows_tokenizer_files_and_not_weights(tmp_path):
    settings = Tokenizer(name=str(shutil.copytree(saved(BERT)[1], tmp_path / "model")))
    before = origin(settings)
    (tmp_path / "model" / "model.safetensors").write_bytes(b"weights")
    (tmp_path / "model" / "tokenizer.json").touch()
    assert origin(settings) == before
    (tmp_path / "model" / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False}))
    assert origin(settings) != before


@pytest.mark.parametrize("name", ["./missing", "/missing/folder", "vocab.txt", "a/b/c", "data/tokenizer.json", ""])
def test_a_missing_path_is_refused_before_any_job(name):
    with pytest.raises(UserError, match="no file or folder"):
        origin(Tokenizer(name=name))


def test_options_that_would_be_ignored_are_refused(tmp_path):
    with pytest.raises(UserError, match="revision"):
        origin(Tokenizer(name=str(tmp_path), revision="main"))
    with pytest.raises(UserError, match="lowercase"):
        origin(Tokenizer(name=BERT, lowercase=False))


@pytest.mark.parametrize("name", ["tokenizer.json", "vocab.txt", "spiece.model", "weights.bin"])
@pytest.mark.parametrize("content", [b"", b"\xff\xfe not a tokenizer", b"{}"])
def test_a_bad_file_is_a_user_error(name, content, fetch, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match="tokenizer"):
        fetch(tmp_path / name)


@pytest.mark.parametrize("config", [None, {"tokenizer_class": "BertTokenizer"}, {"tokenizer_class": "ByT5Tokenizer"}])
def test_a_folder_without_a_vocabulary_is_a_user_error(config, fetch, tmp_path):
    (tmp_path / "model").mkdir()
    if config:
        (tmp_path / "model" / "tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="Set `tokenizer`"):
        fetch(tmp_path / "model")
