"""`verify` on real output folders, sound and damaged."""

import random
import shutil

import pyarrow as pa
import pytest
from support.corpus import BERT, GPT2, T5, documents, write_csv

from shardsmith.commands.verify import verify
from shardsmith.core.errors import UserError
from shardsmith.core.fingerprints import checksum
from shardsmith.store.files import read_json, write_json

META = "dataset_meta.json"
SOURCES = {"first": documents(60), "second": [*documents(40, seed=1), "", *documents(5)], "hollow": [""]}


@pytest.fixture(scope="module")
def sound(publish):
    return publish(SOURCES, tokenizer=BERT, objective="mlm", dedup=True, partition={"valid": 0.2, "test": 0.1})


@pytest.fixture
def output(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "copy")


def shards(output):
    return list(read_json(output / META)["shards"])


def complaint(output):
    with pytest.raises(UserError) as caught:
        verify(output)
    return str(caught.value)


def edit_meta(output, edit):
    meta = read_json(output / META)
    edit(meta)
    write_json(output / META, meta)


def flip_bit(path, position=-100, bit=0):
    data = bytearray(path.read_bytes())
    data[position] ^= 1 << bit
    path.write_bytes(data)


def match_checksum(output, shard):
    path = output / shard
    edit_meta(output, lambda meta: meta["shards"][shard].update(checksum=checksum(path), bytes=path.stat().st_size))


def rewrite(output, shard, edit, schema=None):
    """Change the shard's rows, as a faulty writer would: with a checksum to match."""
    table = pa.ipc.open_stream((output / shard).read_bytes()).read_all()
    rows = table.to_pylist()
    edit(rows)
    table = pa.Table.from_pylist(rows, schema or table.schema)
    with pa.ipc.new_stream(str(output / shard), table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    match_checksum(output, shard)


def test_a_copy_is_sound(output, capsys):
    verify(output)
    assert "is sound: 6 shards" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("tokenizer", "objective"),
    [
        (GPT2, {"name": "tokens", "add_eos": True}),
        (GPT2, {"name": "causal", "length": 96, "packing": "best_fit", "pad": True}),
        (BERT, {"name": "mlm", "whole_words": True, "pad": True, "overflow": "truncate", "min_tokens": 40}),
        (T5, {"name": "span", "length": 64, "pad": True, "packing": "concatenate"}),
    ],
)
@pytest.mark.parametrize("parse", [False, True])
def test_every_objective_is_sound(publish, tokenizer, objective, parse, capsys):
    texts = [*documents(30), "Spelled out: <|endoftext|> [MASK] [SEP] </s> <pad> in the text. " * 9]
    verify(publish({"text": texts}, tokenizer={"name": tokenizer, "parse_special_tokens": parse}, objective=objective))
    assert "is sound" in capsys.readouterr().out


def test_every_bad_shard_is_named_and_no_other(output):
    flipped, missing, short, *others = shards(output)
    flip_bit(output / flipped)
    (output / missing).unlink()
    (output / short).write_bytes((output / short).read_bytes()[:-8])
    shutil.copy(output / others[0], output / "train" / "old.arrow")
    said = complaint(output)
    assert "has 4 faults" in said
    assert f"{flipped}: does not match its checksum" in said
    assert f"{missing}: is missing" in said
    assert f"{short}: has " in said
    assert "train/old.arrow: is a stray shard" in said
    assert not any(path in said for path in others)


def set_id(rows):
    rows[5]["input_ids"][1] = 30522


def add_label(rows):
    position = rows[0]["labels"].index(-100, 1)
    rows[0]["labels"][position] = rows[0]["input_ids"][position]


WIDE = pa.schema({"input_ids": pa.list_(pa.int64()), "labels": pa.list_(pa.int16())})


@pytest.mark.parametrize(
    ("edit", "schema", "problem"),
    [
        (set_id, None, "row 5 has the id 30522 in input_ids, out of range"),
        (list.pop, None, "rows, but the meta file says"),
        (list.clear, None, "has 0 rows"),
        (lambda rows: rows[0].update(labels=None), None, "holds nulls"),
        (lambda rows: None, WIDE, "has the columns input_ids (list<item: int64>)"),
    ],
)
def test_a_matching_checksum_hides_nothing(output, edit, schema, problem):
    shard = shards(output)[0]
    rewrite(output, shard, edit, schema)
    (line,) = (line for line in complaint(output).splitlines() if shard in line)
    assert problem in line


def test_masks_are_counted(output):
    rewrite(output, shards(output)[0], add_label)
    assert "source first: tokens.masked is" in complaint(output)


def test_a_broken_stream_is_a_fault_of_its_shard(output):
    """The start of a shard holds Arrow's own description of it, and the rows' offsets."""
    shard = shards(output)[0]
    original, rng, complaints = (output / shard).read_bytes(), random.Random(0), []
    for _ in range(120):
        (output / shard).write_bytes(original)
        flip_bit(output / shard, rng.randrange(700), rng.randrange(8))
        match_checksum(output, shard)
        try:
            verify(output)  # some bits, such as those of alignment, mean nothing
        except UserError as error:
            complaints.append(str(error))
    assert len(complaints) > 40
    assert all(f"has 1 fault:\n  {shard}: " in said for said in complaints)


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda meta: meta.update(train_size=1), "train_size is 1,"),
        (lambda meta: meta["valid"].pop(), "`valid` and `shards` disagree"),
        (lambda meta: meta["train"].append(meta["train"][0]), "`content` is not the hash"),
        (lambda meta: meta["sources"]["second"]["dropped"].pop("empty"), "source second: 46 records read, but 45"),
        (lambda meta: meta["sources"]["first"]["tokens"].update(read=9), "source first: 9 tokens read"),
        (lambda meta: meta["total"].update(kept=0), "`total` is not the sum"),
        (lambda meta: meta.pop("shards"), "is damaged"),
        (lambda meta: meta.update(sources=None), "is damaged"),
    ],
)
def test_the_meta_file_must_add_up(output, edit, problem):
    edit_meta(output, edit)
    assert problem in complaint(output)


def test_a_changed_tokenizer_is_named(output):
    flip_bit(output / "tokenizer" / "tokenizer.json")
    assert "has 1 fault:\n  tokenizer/tokenizer.json: " in complaint(output)
    flip_bit(output / read_json(output / META)["tokenizer"]["path"] / "shardsmith_vocabulary.json")
    assert "ids and masks were not checked" in complaint(output)


def test_the_command_fails_and_its_cure_works(project):
    write_csv(project.folder / "corpus.csv", documents(40))
    run = project.configure(sources=["corpus.csv"], tokenizer=GPT2, objective="causal").run()
    assert "results/report.html" in run.output
    shard = project.meta["train"][0]
    flip_bit(project.output / shard)

    failed = project.command("shardsmith", "verify")
    assert failed.status == 1
    assert shard in failed.output
    assert project.command(*failed.output.split("`")[1].split()).status == 0
    assert project.command("shardsmith", "verify").status == 0
