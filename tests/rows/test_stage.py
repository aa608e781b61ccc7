import msgspec
import numpy as np
import pyarrow as pa
import pytest
from support.masking import TOY, UNK, random_documents

from shardsmith.config.objective import Objective
from shardsmith.core.fingerprints import checksum
from shardsmith.core.labels import DUPLICATE, LABELS, LEAK, TEST, TRAIN, VALID
from shardsmith.core.ragged import Ragged
from shardsmith.pipeline.build import Build
from shardsmith.pipeline.stages.encode import Tokenize
from shardsmith.pipeline.stages.mask import ChunkToMask, Mask, MaskSettings
from shardsmith.rows.builder import builder_for
from shardsmith.store.chunks import Chunk, Slice
from shardsmith.store.ids import ChunkIds, IdFacts, write_ids
from shardsmith.store.labels import LabelledChunk, write_labels
from shardsmith.store.plans import Plan
from shardsmith.store.shards import read_shard
from shardsmith.store.tables import write_table


def run(folder, documents, labels, seed=0, **objective):
    """The task's manifest, and its shards by partition."""
    build = Build(Plan(msgspec.Raw(), str(folder), "results", dict.fromkeys(["tokenize", "mask"])))
    cache, stage = build.cache, build[Mask]
    build[Tokenize].builder = builder_for(Objective(**objective), TOY)
    stage.settings = MaskSettings(msgspec.Raw(Objective(**objective).model_dump_json()), seed)
    write_ids(
        cache.path("ids"), ChunkIds(Ragged.from_lists(documents, TOY.id_type)), IdFacts({"tokenizers": len(documents)})
    )
    table = write_labels(cache, "labels", np.array(labels, np.uint8), LABELS)
    write_table(cache.path("segment"), {"hashes": np.zeros((len(documents), 2), np.uint64)})
    chunk = Chunk("chunk", len(documents), 0, [Slice("segment", 0, len(documents))])
    task = ChunkToMask("masked", 0, LabelledChunk(chunk, table), "ids")
    stage.run(task, 1)
    manifest = msgspec.to_builtins(stage.manifest(task))
    shards = {name: cache.path(shard["file"]) for name, shard in manifest["shards"].items()}
    assert set(shards.values()) == set(folder.rglob("*.arrow"))
    return manifest, shards


def test_every_document_and_token_is_counted_once(tmp_path):
    cases = [
        ([7] * 9 + [UNK], TRAIN),
        ([7, 8], VALID),
        ([7, 8], DUPLICATE),
        ([7, 8, 9], LEAK),
        ([], TRAIN),
        ([UNK], TEST),
        ([7, UNK], TRAIN),
        ([7] * 11, TRAIN),
    ]
    filters = {"min_tokens": 2, "max_unknown": 0.1, "length": 12, "overflow": "drop"}
    manifest, shards = run(tmp_path, *zip(*cases, strict=True), name="tokens", pad=True, **filters)
    assert list(shards) == ["train", "valid"]
    assert manifest["counts"] == {
        "kept": 2,
        "dropped": {"duplicate": 1, "leak": 1, "no_tokens": 1, "min_tokens": 1, "max_unknown": 1, "overflow": 1},
        "documents": {"train": 1, "valid": 1},
        "tokens": {"read": 31, "kept": 12, "unknown": 1, "masked": 0, "padding": 8},
        "tokens_dropped": {"duplicate": 2, "leak": 3, "min_tokens": 1, "max_unknown": 2, "overflow": 11},
        "document_lengths": {"2": 1, "10": 1},
        "span_lengths": {},
        "engines": {"tokenizers": 8},
        "spelling_special": 0,
    }


def test_lengths_fall_in_four_bins_to_a_doubling(tmp_path):
    manifest, _ = run(tmp_path, random_documents(range(7, 33)), [TRAIN] * 26, name="tokens")
    bins = {"7": 1, "8": 2, "10": 2, "12": 2, "14": 2, "16": 4, "20": 4, "24": 4, "28": 4, "32": 1}
    assert manifest["counts"]["document_lengths"] == bins


@pytest.mark.parametrize("name", ["tokens", "causal", "mlm", "span"])
def test_a_shard_is_several_batches_of_plain_lists_and_matches_its_manifest(tmp_path, name):
    manifest, shards = run(tmp_path, random_documents([600] * 2000), [TRAIN] * 2000, name=name)
    path, facts = shards["train"], manifest["shards"]["train"]
    table, batches = pa.ipc.open_stream(path).read_all(), list(read_shard(path))
    assert len(batches) > 1
    assert all(pa.types.is_list(field.type) for field in table.schema)
    assert table.schema.field("input_ids").type.value_type == pa.uint16()
    assert [row for batch in batches for row in batch["input_ids"].tolist()] == table["input_ids"].to_pylist()
    assert (facts["rows"], facts["bytes"], facts["checksum"]) == (len(table), path.stat().st_size, checksum(path))


def test_bytes_follow_from_the_seed_and_not_from_other_partitions(tmp_path):
    def train_bytes(folder, other, seed):
        _, shards = run(tmp_path / folder, random_documents([50] * 40), [TRAIN, other] * 20, seed, name="mlm")
        return shards["train"].read_bytes()

    assert train_bytes("a", VALID, seed=0) == train_bytes("b", DUPLICATE, seed=0) != train_bytes("c", VALID, seed=1)


# Cached shards are reused for as long as the stage's version stays the same. So when one of these checksums changes,
# raise `Mask.version` and then note both here.
PINNED_VERSION = 1
PINNED = [
    ({"name": "tokens", "length": 300, "add_eos": True}, "1b21da3991d5"),
    ({"name": "causal", "length": 128}, "7ff51db3af7d"),
    ({"name": "causal", "length": 512, "packing": "best_fit", "add_bos": True}, "d49ac9c7c859"),
    ({"name": "mlm"}, "06ef1414df0c"),
    ({"name": "mlm", "whole_words": True, "packing": "concatenate", "pad": True}, "d1dbfac36692"),
    ({"name": "span", "length": 128}, "f187c1e7b459"),
    ({"name": "span", "packing": "best_fit", "denoisers": [{"mean_span": 8}, {"prefix_lm": True}]}, "c97f105a7e9a"),
]


@pytest.mark.parametrize(("objective", "pinned"), PINNED)
def test_shard_bytes_change_only_with_the_version_of_the_stage(tmp_path, objective, pinned):
    documents = random_documents(range(1, 1500))  # more than one block
    manifest, _ = run(tmp_path, documents, [TRAIN] * len(documents), **objective)
    assert (Mask.version, manifest["shards"]["train"]["checksum"][:12]) == (PINNED_VERSION, pinned)
