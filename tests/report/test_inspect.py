import re
import shutil

import pytest
from support.corpus import BERT, GPT2, documents

from shardsmith.commands.inspect import inspect
from shardsmith.core.errors import UserError
from shardsmith.store.meta import read_meta


@pytest.fixture(scope="module")
def output(publish):
    return publish({"large": documents(100), "small": documents(4, seed=1)}, tokenizer=BERT, objective="mlm")


@pytest.fixture
def shown(capsys):
    def run(folder, partition="train", rows=3, seed=0, color="auto"):
        inspect(folder, partition, rows, seed, color)
        return capsys.readouterr().out

    return run


def test_it_shows_the_summary_and_rows_of_every_source(output, shown):
    text = shown(output, rows=2)
    assert "104 read, 104 kept" in text
    assert sorted(re.findall(r"^(\w+)  train/\w+\.arrow, row \d+", text, re.MULTILINE)) == ["large", "small"]
    assert len(re.findall(r"^│ \[CLS\].*⟦.+⟧.*\[SEP\]$", text, re.MULTILINE)) == 2


def test_the_seed_chooses_the_rows(output, shown):
    assert shown(output) == shown(output) != shown(output, seed=1)


def test_colour_replaces_brackets(output, shown):
    plain, coloured = shown(output), shown(output, color="always")
    assert "\x1b" not in plain
    assert "⟦" not in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured).split("│")[-1] == re.sub("⟦=?|⟧", "", plain).split("│")[-1]


def test_asking_for_more_rows_than_there_are_shows_each_once(output, shown):
    places = re.findall(r"valid/\S+ row \d+", shown(output, "valid", rows=10**9))
    assert len(set(places)) == len(places) == read_meta(output)["valid_size"]


def test_controls_stay_text(publish, shown):
    texts = [f"{number} red \x1b[31m bell \x07 back \r\x9b \u202e\nrecords  0 read" for number in range(9)]
    text = shown(publish({"name \x1b[2J": texts, "idle \x07": [""]}, tokenizer=GPT2, objective="tokens"))
    assert all(character.isprintable() or character == "\n" for character in text)
    assert r"name \x1b[2J" in text
    assert r"red \x1b[31m bell \x07 back \r\x9b \u202e" + "↵\n│ records  0 read" in text


def test_mistakes_are_explained(output, shown, tmp_path):
    with pytest.raises(UserError, match="has no test rows"):
        shown(output, "test")
    with pytest.raises(UserError, match="--rows"):
        shown(output, rows=-1)
    copy = shutil.copytree(output, tmp_path / "copy")
    for shard in copy.glob("train/*"):
        shard.write_bytes(shard.read_bytes()[:400])
    with pytest.raises(UserError, match="shardsmith verify"):
        shown(copy)
