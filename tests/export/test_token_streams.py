"""The token streams, read byte by byte as their formats are specified. See also heavy_readers/."""

import json
import pickle
import struct

import numpy as np
import pytest
from support.corpus import GPT2, MULTILINGUAL_BERT, REPOSITORY, documents, write_csv
from support.exporting import contents, listing
from support.publishing import Publisher
from transformers import AutoTokenizer

from shardsmith.config.export import Export
from shardsmith.export.writing import write_export
from shardsmith.store.meta import read_meta

EOT, SEP = 50256, 102
STREAMS = ["megatron", "datatrove", {"name": "llmc", "tokens_per_file": 5000}, {"name": "npy", "tokens_per_file": 5000}]


def cut(ids, ends):
    assert ends[-1] == len(ids)
    return [part.tolist() for part in np.split(ids, ends[:-1])]


def read_megatron(exporter, partition, width=2):
    index = (exporter.folder("megatron") / f"{partition}.idx").read_bytes()
    magic, version, code, count, boundaries = struct.unpack_from("<9sQBQQ", index)
    assert (magic, version, code, boundaries) == (b"MMIDIDX\0\0", 1, {2: 8, 4: 4}[width], count + 1)
    lengths = np.frombuffer(index, "<i4", count, 34)
    assert np.frombuffer(index, "<i8", count, 34 + 4 * count).tolist() == list((lengths.cumsum() - lengths) * width)
    assert np.frombuffer(index, "<i8", offset=34 + 12 * count).tolist() == list(range(count + 1))
    return cut(np.fromfile(exporter.folder("megatron") / f"{partition}.bin", f"<u{width}"), lengths.cumsum())


def read_datatrove(exporter, partition, width):
    path = exporter.folder("datatrove") / partition / f"{partition}.ds"
    ids = np.fromfile(path, f"<u{width}")
    tokenizer, count, for_people = path.with_suffix(".ds.metadata").read_text().split("\n")
    assert (tokenizer, int(count)) == (f"{exporter.meta['tokenizer']['name']}|{width}", len(ids))
    number, unit = for_people.split()
    assert float(number) * {"T": 1, "kT": 1000}[unit] == pytest.approx(len(ids), rel=0.001)
    return cut(ids, np.fromfile(path.with_suffix(".ds.index"), "<i8"))


def read_llmc(exporter, partition, width):
    files = []
    for path in sorted(exporter.folder("llmc").glob(f"{partition.replace('valid', 'val')}_*.bin")):
        files.append(np.fromfile(path, f"<u{width}", offset=1024).tolist())
        expected = [*{2: (20240520, 1), 4: (20240801, 7)}[width], len(files[-1]), *[0] * 253]
        assert np.fromfile(path, "<i4", 256).tolist() == expected
    return files


def read_npy(exporter, partition, width):
    """Files are picked as build-nanogpt picks them: by a word anywhere in the name."""
    folder, found = exporter.folder("npy"), []
    for path in sorted(path for path in folder.iterdir() if partition.replace("valid", "val") in path.name):
        ids, offsets = np.load(path), np.load(folder / "offsets" / path.name)
        assert (ids.dtype, offsets[0]) == (f"<u{width}", 0)
        found += cut(ids, offsets[1:])
    return found


def assert_streams_hold(exporter, partition, bare, eos, width=2):
    """They all hold these documents, in one order, with one end-of-text id each."""
    closed = read_megatron(exporter, partition, width)
    assert sorted(closed) == sorted([*ids, eos] for ids in bare)
    assert read_datatrove(exporter, partition, width) == closed
    opened = [token for ids in closed for token in (eos, *ids[:-1])]
    assert [token for file in read_llmc(exporter, partition, width) for token in file] == opened
    assert read_npy(exporter, partition, width) == [[eos, *ids[:-1]] for ids in closed]


@pytest.mark.parametrize(
    "options",
    [{}, {"add_eos": True}, {"add_eos": True, "add_bos": True}, {"add_eos": True, "pad": True, "length": 3000}],
)
def test_each_document_gets_one_end_of_text_id(exporter, options):
    exporter.run()
    bare = {partition: exporter.ids(partition) for partition in ("train", "valid", "test")}
    exporter.run(objective={"name": "tokens", **options}, export=STREAMS)
    for partition, rows in bare.items():
        assert_streams_hold(exporter, partition, rows, EOT)


def test_each_piece_of_a_split_document_is_closed_once(exporter):
    exporter.run(objective={"name": "tokens", "length": 16, "add_eos": True}, export=STREAMS)
    pieces = exporter.ids("train")
    assert {ids[-1] == EOT for ids in pieces} == {True, False}
    assert_streams_hold(exporter, "train", [[token for token in ids if token != EOT] for ids in pieces], EOT)


def test_wide_ids_and_a_tokenizer_that_closes_documents_itself(exporter, tmp_path):
    source = write_csv(tmp_path / "wide.csv", ["Verantwortung übernehmen", "государственного университета", "a"])
    tokenizer = {"name": MULTILINGUAL_BERT, "engine": "tokenizers"}
    exporter.run(sources=[str(source)], tokenizer=tokenizer, partition={"valid": 0}, export=STREAMS)
    rows = exporter.ids("train")
    assert max(map(max, rows)) > 65_535 and {ids[-1] for ids in rows} == {SEP}
    assert_streams_hold(exporter, "train", [ids[:-1] for ids in rows], SEP, width=4)
    assert listing(exporter.folder("megatron")) == ["train.bin", "train.idx"]
    assert all(name.startswith("train_") for name in listing(exporter.folder("llmc")))
    assert [path.name for path in exporter.folder("datatrove").glob("[!.]*")] == ["train"]


def test_streams_mix_the_shards_also_when_they_go_through_piles(exporter, monkeypatch):
    monkeypatch.setattr("shardsmith.export.shuffle.MEMORY_BYTES", 4000)
    native = exporter.run(export=STREAMS).ids("train")
    assert_streams_hold(exporter, "train", native, EOT)
    places = [native.index(ids[:-1]) for ids in read_megatron(exporter, "train", 2)]
    assert abs(np.corrcoef(places, np.arange(len(places)))[0, 1]) < 0.3


def test_llmc_leaves_no_last_file_too_short_for_a_batch(exporter):
    tokens = sum(map(len, exporter.run().ids("train")))
    exporter.run(export={"name": "llmc", "tokens_per_file": (tokens - 2000) // 2})
    files = read_llmc(exporter, "train", 2)
    assert [file[0] for file in files] == [EOT] * 3
    assert min(map(len, files)) > tokens / 4


def test_llmc_has_the_second_training_file_that_modded_nanogpt_opens_at_once(exporter):
    names = listing(exporter.run(export="llmc").folder("llmc"))
    assert names == ["test_000000.bin", "train_000000.bin", "train_000001.bin", "val_000000.bin"]


BARE_FILE = str(REPOSITORY / "examples/data/domains/vocab.txt")


@pytest.mark.parametrize(("tokenizer", "description"), [(GPT2, None), (BARE_FILE, {"vocab_size": 163})])
def test_nanogpt_holds_bare_ids_and_the_size_of_any_vocabulary_but_its_default(exporter, tokenizer, description):
    folder = exporter.run(tokenizer=tokenizer, export=["nanogpt", "megatron"]).folder("nanogpt")
    for partition, name in (("train", "train"), ("valid", "val")):
        expected = [token for ids in read_megatron(exporter, partition) for token in ids]
        assert np.memmap(folder / f"{name}.bin", np.uint16, "r").tolist() == expected
    assert (pickle.loads((folder / "meta.pkl").read_bytes()) if "meta.pkl" in listing(folder) else None) == description


@pytest.mark.parametrize(
    "tokenizer",
    [BARE_FILE, {"train": {"preset": "gpt", "vocab_size": 400}}, {"name": GPT2, "special_tokens": {"eos": "!"}}],
)
def test_nanotron_resolves_the_tokenizer_that_made_the_ids(tmp_path, monkeypatch, tokenizer):
    output = Publisher(tmp_path)({"notes": documents(60)}, tokenizer=tokenizer, objective="tokens")
    folder, meta = tmp_path / "datatrove", read_meta(output)
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    write_export(Export(name="datatrove"), output.relative_to(tmp_path), meta, 0, folder, tmp_path, threads=1)
    name, _ = (folder / "train/train.ds.metadata").read_text().splitlines()[0].split("|")
    last_id, size = np.fromfile(folder / "train/train.ds", "<u2")[-1], meta["tokenizer"]["vocab_size"]
    monkeypatch.chdir(REPOSITORY)
    loaded = AutoTokenizer.from_pretrained(name)
    assert len(loaded.get_vocab()) == size
    assert last_id == (loaded.eos_token_id if loaded.eos_token else loaded.sep_token_id)


def test_nanotron_gets_a_copy_of_a_pinned_tokenizer_since_the_name_means_the_newest(exporter):
    def named(**config):
        folder = exporter.run(export="datatrove", **config).folder("datatrove")
        return (folder / "train/train.ds.metadata").read_text().partition("|")[0]

    assert named() == GPT2
    facts = exporter.meta["tokenizer"]
    pinned = named(tokenizer={"name": GPT2, "revision": facts["commit"]})
    assert pinned == str(exporter.build.output.resolve() / facts["path"])


def test_per_source_gives_each_source_its_files_and_its_weight(exporter, tmp_path):
    weights = {"../web text": 6, "Web_Text": 2, "held out": None}
    sources = [
        {"name": name, "weight": weight, "path": str(write_csv(tmp_path / f"{seed}.csv", documents(30, seed)))}
        for seed, (name, weight) in enumerate(weights.items())
    ]
    sources[2]["partition"] = "valid"
    export = {"name": "megatron", "per_source": True}
    folder = exporter.run(sources=sources, partition={"valid": 0.2}, export=export).folder("megatron")
    blends = json.loads((folder / "blend.json").read_text())
    assert blends["train"] == ["0.75", str(folder / "web_text/train"), "0.25", str(folder / "Web_Text_2/train")]
    assert (folder / "blend.txt").read_text().split() == blends["train"] and blends["test"] is None

    tokenizer = AutoTokenizer.from_pretrained(GPT2)
    valid = [read_megatron(exporter, f"{name}/valid") for name in ("web_text", "Web_Text_2", "held_out")]
    train = [read_megatron(exporter, f"{name}/train") for name in ("web_text", "Web_Text_2")]
    for seed, (held_out, trained) in enumerate(zip(valid, [*train, []], strict=True)):
        assert sorted(held_out + trained) == sorted([*ids, EOT] for ids in tokenizer(documents(30, seed)).input_ids)
    tokens = np.array([sum(len(ids) - 1 for ids in rows) for rows in valid])
    assert list(map(float, blends["valid"][::2])) == pytest.approx(tokens / tokens.sum())


@pytest.mark.parametrize("per_source", [False, True])
@pytest.mark.parametrize("name", ["megatron", "datatrove", "llmc", "npy", "nanogpt", "mds"])
def test_threads_change_no_byte_and_the_table_knows_every_file(exporter, tmp_path, monkeypatch, name, per_source):
    monkeypatch.setattr("shardsmith.export.shuffle.BLOCK_BYTES", 1000)
    export, output = Export(name=name, per_source=per_source), exporter.run().build.output
    one, two = tmp_path / "1", tmp_path / "2"
    for folder in (one, two):
        folder.mkdir()
        write_export(export, output, exporter.meta, 0, folder, tmp_path, threads=int(folder.name))
    assert contents(one) == contents(two)
    known = {path.relative_to(one).as_posix() for glob in export.layout.files.split() for path in one.glob(glob)}
    assert known == set(listing(one))
