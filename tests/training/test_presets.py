import json
import os
import subprocess
import sys

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import paragraphs
from support.training import Corpus
from tokenizers import pre_tokenizers, trainers
from transformers import AutoConfig, AutoTokenizer

from shardsmith.core.errors import UserError
from shardsmith.encode.encoder import Encoder
from shardsmith.tokenizer.training.presets import PRESETS

FOREIGN = [
    "Preis: 5 €\r\n\n\tgroß ",
    "中文没有空格。",
    "Привет,  мир",
    "مرحبا بالعالم",
    "👩‍👩‍👧 \x00\x7f",
    "e\u0301 ﬁ Ⅷ",
    " a .b 's",
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return Corpus(tmp_path_factory.mktemp("presets"), {"speeches": paragraphs()[:400]}, chunk_bytes=100_000)


@pytest.fixture(scope="module")
def trained(corpus):
    return {preset: corpus.train(preset=preset, vocab_size=2000, special_tokens=["<url>"]) for preset in PRESETS}


@pytest.fixture(scope="module")
def loaded(corpus, trained):
    return {preset: AutoTokenizer.from_pretrained(stage.folder) for preset, stage in trained.items()}


@pytest.mark.parametrize("preset", PRESETS)
def test_the_saved_tokenizer_loads_as_it_was_trained(corpus, trained, loaded, preset):
    tokenizer = loaded[preset]
    assert sorted(tokenizer.get_vocab().values()) == list(range(2000))
    assert "<url>" in tokenizer.all_special_tokens
    texts = [*FOREIGN, *paragraphs()[400:450]]
    ids = Encoder(trained[preset].folder).encode(texts).tolist()
    assert ids == tokenizer(texts, add_special_tokens=False)["input_ids"]
    assert tokenizer.tokenize("the government")[-1].lstrip("Ġ▁") == "government"


@pytest.mark.parametrize(
    ("preset", "first", "around"),
    [
        ("roberta", "<pad> <s> </s> <unk> <mask>", ["<s>", "</s>"]),
        ("gpt", "<|endoftext|> <|pad|>", []),
        ("bert", "[PAD] [UNK] [CLS] [SEP] [MASK]", ["[CLS]", "[SEP]"]),
        ("t5", "<pad> </s> <unk>", ["</s>"]),
    ],
)
def test_special_ids(loaded, preset, first, around):
    tokenizer, first = loaded[preset], [*first.split(), "<url>"]
    assert tokenizer.convert_ids_to_tokens(range(len(first))) == first
    assert tokenizer.convert_ids_to_tokens(tokenizer("")["input_ids"]) == around


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("size", ["base", "large"])
def test_each_model_folder_holds_the_tokenizer(trained, loaded, preset, size):
    assert AutoTokenizer.from_pretrained(trained[preset].folder / size)(FOREIGN) == loaded[preset](FOREIGN)


@pytest.mark.parametrize(("template", "noted"), [("llama", False), ("qwen2", True)])
def test_a_note_names_a_model_type_that_overrides_the_tokenizer(corpus, template, noted):
    trained = corpus.train(model_template=template, max_mb=0.03)
    saved, overridden = (AutoTokenizer.from_pretrained(trained.folder / name)(FOREIGN) for name in ("", "model"))
    assert (saved != overridden) == noted == any(template in note for note in trained.manifest.training["notes"])


def test_added_tokens_change_no_other_id_and_the_model_configs_count_them(corpus, loaded):
    train = {"preset": "t5", "vocab_size": 2000, "special_tokens": ["<url>"]}
    folder = corpus.train(tokenizer={"train": train, "add_tokens": ["<new>"]}).folder / "base"
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert tokenizer.get_vocab() == loaded["t5"].get_vocab() | {"<new>": 2000}
    assert set(tokenizer.all_special_tokens) == {*loaded["t5"].all_special_tokens, "<new>"}
    assert AutoConfig.from_pretrained(folder).vocab_size == 2001


def test_sentinels_descend_from_the_last_id(loaded):
    assert loaded["t5"].convert_tokens_to_ids(["<extra_id_0>", "<extra_id_99>"]) == [1999, 1900]


@given(text=st.sampled_from(FOREIGN) | st.text())
def test_gpt_is_lossless_and_roberta_knows_every_character(loaded, text):
    assert loaded["gpt"].decode(loaded["gpt"](text)["input_ids"]) == text
    assert loaded["roberta"].unk_token_id not in loaded["roberta"](text, split_special_tokens=True)["input_ids"]


def test_roberta_keeps_what_its_sample_lacked(loaded):
    assert loaded["roberta"].decode(loaded["roberta"]("5€, 中文")["input_ids"]) == "<s> 5€ , 中 文</s>"


@pytest.mark.parametrize("preset", ["roberta", "bert", "t5"])
@pytest.mark.parametrize("cased", [False, True])
def test_case(corpus, preset, cased):
    encoder = Encoder(corpus.train(preset=preset, cased=cased, max_mb=0.03).folder, "tokenizers")
    upper, lower = encoder.encode(["The People", "the people"]).tolist()
    assert (upper != lower) == cased


@pytest.mark.parametrize("preset", ["roberta", "gpt"])
def test_merges_equal_those_of_plain_training(corpus, trained, preset):
    portion = corpus.sample()["speeches"]
    plain = PRESETS[preset].pipeline(preset == "gpt")
    trainer = trainers.BpeTrainer(vocab_size=2000, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    plain.train_from_iterator((text for texts, _ in portion.texts() for text in texts.to_pylist()), trainer)
    merges = json.loads((trained[preset].folder / "tokenizer.json").read_text())["model"]["merges"]
    assert len(merges) > 1700
    assert [merge.split() for merge in merges] == json.loads(plain.to_str())["model"]["merges"][: len(merges)]


RETRAIN = """
import pathlib, sys, msgspec
from shardsmith.pipeline.build import Build
from shardsmith.store.plans import Plan
for plan in msgspec.json.decode(sys.stdin.buffer.read(), type=list[Plan]):
    stage = Build(plan).stages["tokenizer"]
    stage.run(stage.tasks()[0], int(sys.argv[1]))
    print(stage.manifest.hash)
"""


@pytest.mark.parametrize("threads", ["1", "5"])
def test_another_process_with_other_threads_trains_the_same_tokenizers(trained, threads):
    before = [stage.manifest.hash for stage in trained.values()]
    environment = {**os.environ, "RAYON_NUM_THREADS": threads, "TOKENIZERS_PARALLELISM": "true"}
    plans = msgspec.json.encode([stage.build.plan for stage in trained.values()])
    printed = subprocess.check_output([sys.executable, "-c", RETRAIN, threads], input=plans, env=environment)
    assert printed.decode().split() == before


def test_the_order_of_records_and_the_size_of_chunks_do_not_matter(corpus, trained, tmp_path):
    other = Corpus(tmp_path, {"speeches": paragraphs()[:400][::-1]}, chunk_bytes=20_000)
    for preset, stage in trained.items():
        retrained = other.train(preset=preset, vocab_size=2000, special_tokens=["<url>"])
        assert retrained.manifest.hash == stage.manifest.hash


@pytest.mark.parametrize("preset", PRESETS)
def test_a_tiny_corpus_gives_a_smaller_vocabulary_and_says_so(tmp_path, preset):
    corpus = Corpus(tmp_path, {"tiny": ["a"]}, valid=0)
    stage = corpus.train(preset=preset)
    training, tokenizer = stage.manifest.training, AutoTokenizer.from_pretrained(stage.folder)
    assert training["vocab_size"] == len(tokenizer) < 1000
    assert "too small" in training["notes"][0]
    assert tokenizer.unk_token_id not in tokenizer("quiz $42")["input_ids"]


@pytest.mark.parametrize("preset", ["bert", "t5"])
def test_more_characters_than_entries(tmp_path, preset):
    corpus = Corpus(tmp_path, {"han": [f"常常 {chr(0x4E00 + number)} word" for number in range(2000)]})
    tokenizer = AutoTokenizer.from_pretrained(corpus.train(preset=preset, vocab_size=500).folder)
    assert len(tokenizer) <= 500
    assert tokenizer.unk_token_id not in tokenizer("常 word")["input_ids"]


def test_a_special_token_that_text_would_turn_into_is_refused(corpus):
    with pytest.raises(UserError, match=r"'the' in `tokenizer\.train\.special_tokens`"):
        corpus.train(preset="bert", special_tokens=["the"])


def test_a_sample_without_words_is_refused(tmp_path):
    with pytest.raises(UserError, match="no words"):
        Corpus(tmp_path, {"controls": ["\x01\x02"]}, valid=0).train(preset="bert")
