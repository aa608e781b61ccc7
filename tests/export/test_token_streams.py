"""megatron, datatrove and llmc, read byte by byte as their formats are specified. See also heavy_readers/."""

import struct

import numpy as np
import pytest
from support.corpus import MULTILINGUAL_BERT, write_csv
from support.exporting import listing

EOT, SEP = 50256, 102
STREAMS = ["megatron", "datatrove", {"name": "llmc", "tokens_per_file": 5000}]


def cut(ids, ends):
    assert ends[-1] == len(ids)
    return [part.tolist() for part in np.split(ids, ends[:-1])]


def read_megatron(exporter, partition, width):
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


def assert_streams_hold(exporter, partition, bare, eos, width=2):
    """All three hold these documents, in one order, with one end-of-text id each."""
    closed = read_megatron(exporter, partition, width)
    assert sorted(closed) == sorted([*ids, eos] for ids in bare)
    assert read_datatrove(exporter, partition, width) == closed
    opened = [token for ids in closed for token in (eos, *ids[:-1])]
    assert [token for file in read_llmc(exporter, partition, width) for token in file] == opened


@pytest.mark.parametrize(
    "options",
    [{}, {"add_eos": True}, {"add_eos": True, "add_bos": True}, {"add_eos": True, "pad": True, "length": 3000}],
)
def test_each_document_gets_one_end_of_text_id(exporter, options):
    exporter.run()
    bare = {partition: exporter.ids(partition) for partition in ("train", "valid", "test")}
    exporter.run(objective={"name": "tokens", **options}, export=STREAMS)
    for partition, documents in bare.items():
        assert_streams_hold(exporter, partition, documents, EOT)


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
    assert listing(exporter.folder("llmc")) == ["train_000000.bin"]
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
