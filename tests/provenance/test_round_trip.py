"""Every row holds the text of the records that it is traced to, and every record is traced to its rows."""

import itertools
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support.tracing import CHAT_TEMPLATE, FORMATS, random_texts, words_in, write_records, write_talks

import shardsmith
from shardsmith.provenance.tracer import Tracer
from shardsmith.report.samples import builder_of
from shardsmith.store import origins
from shardsmith.store.meta import partitions_of, read_meta, shards_of
from shardsmith.store.shards import read_shard
from shardsmith.verify.folder import find_faults

OBJECTIVES = list(itertools.product(["tokens", "causal", "mlm", "span"], ["none", "concatenate", "best_fit"]))
FILTER = """
def tidy(text):
    return None if text.endswith("7") else " ".join(text.split()[:4])
"""


def random_sources(rng, has_chat):
    """The config's sources, and the records of each: a large file, many small ones, two equal ones, perhaps chat."""
    numbers = itertools.count()
    large = f"large.{rng.choice([format for format in FORMATS if format != 'txt'])}"
    records = {"large": write_records(Path(large), random_texts(rng, 300, numbers)), "small": []}
    for number in range(40):
        texts = random_texts(rng, rng.choice([1, 2, 6]), numbers) + [None] * (number % 3 == 0)
        rng.shuffle(texts)
        records["small"] += write_records(Path(f"small/{number}.{FORMATS[number % len(FORMATS)]}"), texts)
    twin = random_texts(rng, 120, numbers)
    records["twins"] = [record for name in "ab" for record in write_records(Path(f"twins/{name}.jsonl"), twin)]
    paths = {"large": large, "small": "small", "twins": "twins"}
    sources = [{"name": name, "path": path, "id": "key", "bad_rows": "skip"} for name, path in paths.items()]
    sources[1]["document"] = "line"
    if rng.random() < 0.7:
        Path("tidy.py").write_text(FILTER)
        sources[0]["filters"] = sources[1]["filters"] = [{"python": "tidy.py:tidy"}]
        sources[0]["where"] = {"key": {"not": [record.id for record in records["large"][::9]]}}
    if has_chat:
        records["talks"] = write_talks(Path("talks.jsonl"), [*filter(None, random_texts(rng, 100, numbers)), None])
        sources.append({"name": "talks", "path": "talks.jsonl", "id": "key", "bad_rows": "skip", "chat": "messages"})
    return sources, records


def unmasked_rows(output, meta, partition):
    builder = builder_of(output, meta)
    blocks = (block for path in shards_of(meta, partition) for block in read_shard(output / path))
    return [row for block in blocks for row in builder.restore(builder.unpad(block)).ids.tolist()]


def check_every_trace(output, records):
    meta = read_meta(output)
    tracer, rows_of = Tracer(output, meta), defaultdict(list)
    known = {(name, one.file, one.line, one.position or 1): one for name, own in records.items() for one in own}
    for partition in partitions_of(meta):
        dataset = shardsmith.load(output, partition)
        for number, ids in enumerate(unmasked_rows(output, meta, partition)):
            traced = dataset.trace(number)
            named = [known[one["source"], one["file"], one["line"], one.get("position", 1)] for one in traced]
            assert [one["id"] for one in traced] == [record.id for record in named]
            # Each text repeats a word of its own, so the row's words say which texts it holds, and in which order.
            in_named = (record.text.split()[0] for record in named if record.text != "zzz")
            assert list(dict.fromkeys(words_in(ids))) == list(dict.fromkeys(in_named))
            for record in named:
                rows_of[record].append((partition, number))
    for name, own in records.items():
        fates = Counter()
        for record in own:
            found = tracer.record(record.file, record.line, record.position)
            fates[found["fate"]] += 1
            assert [(found["fate"], row) for row in found["rows"]] == rows_of[record]
            assert bool(found["rows"]) == (found["fate"] in partitions_of(meta))
            assert (found["fate"] == "empty") == (record.text == "")
            assert (found["fate"] == "bad_row") == (record.text is None)
        assert fates == meta["sources"][name]["documents"] | meta["sources"][name]["dropped"]
    assert not find_faults(output, meta)


@pytest.mark.parametrize(("name", "packing"), OBJECTIVES)
def test_rows_and_records_lead_to_each_other(build, shared, monkeypatch, name, packing):
    rng, has_chat = random.Random(f"{name} {packing}"), name in ("tokens", "causal")
    monkeypatch.setattr(origins, "MOST_WEIGHT", 2000)
    monkeypatch.setattr("shardsmith.split.readers.input_file.BLOCK_BYTES", 1000)
    monkeypatch.setattr("shardsmith.split.streams.LEAST_SPAN_BYTES", 3000)
    sources, records = random_sources(rng, has_chat)
    objective = {"name": name, "packing": packing, "length": 32, "min_tokens": rng.choice([1, 2])}
    if packing != "concatenate":
        objective["overflow"] = rng.choice(["split", "truncate", "drop"])
    Path("chat.jinja").write_text(CHAT_TEMPLATE)
    output = build(
        # Small sources get a large share, and so repeat; of the large one, some is left out.
        sources=[source | {"weight": 0.2 if source["name"] == "large" else 1} for source in sources],
        mix={"tokens": 6000, "max_repeats": 100},
        tokenizer=shared["tokenizer"] | ({"chat_template": "chat.jinja"} if has_chat else {}),
        objective=objective,
        partition={"valid": 0.2, "test": 0.1},
        dedup=rng.random() < 0.4,
        chunk_mb=0.004,
    )
    check_every_trace(output, records)
    total = read_meta(output)["total"]
    assert total["repeated"] and total["dropped"].keys() > {"empty", "bad_row"}
