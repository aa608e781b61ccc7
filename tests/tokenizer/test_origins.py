"""Each place that a tokenizer can come from."""

import json
import shutil
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from support.corpus import BERT, GPT2, MINILM, ROBERTA, T5, paragraphs
from support.tokenizer_zoo import expected_ids, from_hub, saved, sentencepiece_model
from transformers import AutoTokenizer

from shardsmith.config.tokenizer import Tokenizer
from shardsmith.core.errors import UserError
from shardsmith.encode.encoder import Encoder
from shardsmith.store.vocabulary import Vocabulary
from shardsmith.tokenizer.origin import origin
from shardsmith.tokenizer.saving import save_tokenizer

TEXTS = [*paragraphs()[:30], "Café ------- ÉTÉ"]
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def write_vocabulary(folder, pieces, newline="\n"):
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8", newline=newline)
    return folder / "vocab.txt"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("name", [BERT, T5, MINILM])
def test_the_hub_and_a_copy_of_the_result_give_the_same_files(name, fetch):
    folder = fetch(name)
    assert Encoder(folder).engine != "tokenizers"
    assert contents(fetch(folder)) == contents(folder)
    assert expected_ids(AutoTokenizer.from_pretrained(folder), TEXTS) == expected_ids(from_hub(name), TEXTS)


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
    folder = fetch(shutil.copy(saved(name)[1] / "tokenizer.json", tmp_path))
    assert {role: getattr(Vocabulary.load(folder), role) for role in roles} == roles
    expected = expected_ids(from_hub(name), TEXTS)
    assert Encoder(folder).encode(TEXTS).tolist() == expected
    assert expected_ids(AutoTokenizer.from_pretrained(folder), TEXTS) == expected


def test_a_bare_vocab_txt_is_bert(fetch, tmp_path):
    vocabulary = from_hub(BERT).get_vocab()
    folder = fetch(write_vocabulary(tmp_path, sorted(vocabulary, key=vocabulary.get)))
    assert Encoder(folder).encode(TEXTS).tolist() == expected_ids(from_hub(BERT), TEXTS)
    assert Vocabulary.load(folder) == replace(Vocabulary.load(saved(BERT)[1]), max_length=None)
    assert contents(fetch(tmp_path)) == contents(folder)  # a folder that holds nothing else


@pytest.mark.parametrize(
    ("pieces", "lowercase", "ids"),
    [(["a", "<S>"], None, [5]), (["a", "A"], None, [6]), (["a", "A"], True, [5]), (["a", "b"], False, [1])],
)
def test_the_case_of_a_vocab_txt(pieces, lowercase, ids, fetch, tmp_path):
    folder = fetch(write_vocabulary(tmp_path, SPECIALS + pieces, newline="\r\n"), lowercase=lowercase)
    assert Encoder(folder).encode(["A"]).tolist() == [ids]
    assert expected_ids(AutoTokenizer.from_pretrained(folder), ["A"]) == [ids]


def test_roles_can_be_set_and_none_is_made_up(fetch, tmp_path):
    path = write_vocabulary(tmp_path, ["?", "<s>", "</s>", "HIDE", "a", "b"])
    with pytest.raises(UserError, match=r"special_tokens\.unk"):
        fetch(path)
    folder = fetch(path, special_tokens={"unk": "?", "mask": "HIDE"})
    found = Vocabulary.load(folder)
    assert (found.size, found.unk, found.mask, found.pad, found.prefix, found.suffix) == (6, 0, 3, None, [1], [2])
    assert len(AutoTokenizer.from_pretrained(folder)) == 6
    assert Encoder(folder).encode(["A c"]).tolist() == [[4, 0]]


def test_a_hub_tokenizer_takes_a_role_from_its_own_vocabulary(fetch):
    folder = fetch(BERT, special_tokens={"bos": "[unused0]"})
    assert Vocabulary.load(folder).bos == AutoTokenizer.from_pretrained(folder).bos_token_id == 1
    with pytest.raises(UserError, match=r"special_tokens\.bos"):
        fetch(BERT, special_tokens={"bos": "<new>"})


# Every kind of white space, with U+0085, which SentencePiece takes for part of a word. No marks, where the two differ.
SPACED = [
    f"{space}we{space}the {space} peo{space}{space}ple{space}" for space in map(chr, range(0x3001)) if space.isspace()
]


@pytest.mark.parametrize(
    "options",
    [{}, {"model_type": "bpe"}, {"user_defined_symbols": ["<mask>"]}, {"byte_fallback": True}],
    ids=str,
)
def test_a_sentencepiece_model(options, fetch, tmp_path):
    path = tmp_path / "spiece.model"
    path.write_bytes(sentencepiece_model(**options))
    folder, texts = fetch(path), [*paragraphs()[:30], *SPACED, "中\x85文 ﬁ²"]
    expected = sentencepiece.SentencePieceProcessor(str(path)).encode(texts)
    assert Encoder(folder).encode(texts).tolist() == expected
    assert expected_ids(AutoTokenizer.from_pretrained(folder), texts) == expected
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in folder.iterdir())
    found = Vocabulary.load(folder)
    assert (found.unk, found.bos, found.eos) == (0, 1, 2)
    assert options or Encoder(folder).engine != "tokenizers"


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


def write_bpe(folder, name):
    """The vocab.json and merges.txt of a Hub tokenizer."""
    return [Path(file) for file in from_hub(name).backend_tokenizer.model.save(str(folder))]


@pytest.mark.parametrize("name", [GPT2, ROBERTA])
def test_a_vocab_json_with_its_merges(name, fetch, tmp_path):
    vocabulary, _ = write_bpe(tmp_path, name)
    folder = fetch(vocabulary)
    assert contents(fetch(tmp_path)) == contents(folder)
    assert Encoder(folder).encode(TEXTS).tolist() == expected_ids(from_hub(name), TEXTS)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert tokenizer(TEXTS)["input_ids"] == expected_ids(from_hub(name), TEXTS)
    assert tokenizer.batch_decode(expected_ids(tokenizer, TEXTS)) == TEXTS
    assert Vocabulary.load(folder).special == Vocabulary.load(saved(name)[1]).special


def test_a_role_that_is_set_leaves_the_usual_spelling_ordinary(fetch, tmp_path):
    write_bpe(tmp_path, GPT2)
    assert Vocabulary.load(fetch(tmp_path, special_tokens={"eos": "!"})).special == [0]


def test_the_merges_are_part_of_a_vocab_json(fetch, tmp_path):
    vocabulary, merges = write_bpe(tmp_path, GPT2)
    before = origin(Tokenizer(name=str(vocabulary)))
    merges.write_text("Ġ t\n", encoding="utf-8")
    assert origin(Tokenizer(name=str(vocabulary))) != before
    with pytest.raises(UserError, match=r"vocab\.json beside it"):
        fetch(merges)
    merges.unlink()
    with pytest.raises(UserError, match=r"needs its merges\.txt"):
        fetch(vocabulary)


def test_bpe_that_is_not_byte_level_is_refused(fetch, tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"a": 0, "b</w>": 1, "ab</w>": 2}))
    (tmp_path / "merges.txt").write_text("a b</w>\n")
    with pytest.raises(UserError, match="not byte-level"):
        fetch(tmp_path)


@pytest.mark.parametrize("name", ["tokenizer.json", "vocab.txt", "spiece.model", "vocab.json"])
@pytest.mark.parametrize("config", [None, {"tokenizer_class": "BertTokenizer"}])
def test_a_git_lfs_pointer_is_named(name, config, fetch, tmp_path):
    (tmp_path / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5' * 64}\nsize 4096\n")
    if config:
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(UserError, match=f"{name} is a Git LFS pointer"):
            fetch(path)


@pytest.mark.parametrize("name", ["tokenizer.model", "small.tiktoken"])
def test_a_tiktoken_file_is_named(name, fetch, tmp_path):
    (tmp_path / name).write_bytes(b"".join(b"%s %d\n" % (b64encode(bytes([byte])), byte) for byte in range(256)))
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(UserError, match=f"{name} is a tiktoken file"):
            fetch(path)
