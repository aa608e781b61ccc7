import random
import textwrap

import numpy as np
import pytest
from support.curating import jaccard, random_text, random_words

from shardsmith.curate import matching
from shardsmith.pipeline.stages import match
from shardsmith.store import matches

HAN = [chr(point) for point in range(0x4E00, 0x5600)]
DISGUISES = [
    lambda text: textwrap.fill(text, 40, break_long_words=not text.isascii()),
    str.upper,
    lambda text: f"“{text.replace(' ', '’ ', 9)}”…",
]


def planted_pairs(count, chinese, seed=0):
    """Each is an original, its edited and disguised copy, and their true similarity."""
    rng = random.Random(seed)
    draw = (lambda count: rng.choices(HAN, k=count)) if chinese else (lambda count: random_words(rng, count))
    for _ in range(count):
        words = draw(rng.randint(60, 300))
        edited = words + draw(rng.choice([0, 5]))
        for at in rng.sample(range(len(words)), round(len(words) * rng.choice([0.003, 0.008, 0.045, 0.055]))):
            [edited[at]] = draw(1)
        original, copy = (("" if chinese else " ").join(side) for side in (words, edited))
        yield original, rng.choice(DISGUISES)(copy), jaccard(words, edited)


@pytest.mark.parametrize("chinese", [False, True])
def test_close_copies_go_and_distant_ones_stay(bench, chinese):
    originals, copies, similarities = zip(*planted_pairs(1500, chinese), strict=True)
    fates = bench.label(bench.write("a.jsonl", originals + copies), dedup="near", chunk_mb=1)
    assert set(fates[:1500]) == {"train"}
    dropped, similarities = np.array(fates[1500:]) == "duplicate", np.array(similarities)
    close, distant = dropped[similarities >= 0.9], dropped[similarities <= 0.65]
    assert min(len(close), len(distant)) > 400
    assert close.mean() >= 0.995 and distant.mean() <= 0.005


def test_the_threshold_acts(bench):
    originals, copies, similarities = zip(*planted_pairs(200, False), strict=True)
    file, similarities = bench.write("a.jsonl", originals + copies), np.array(similarities)
    loose, strict = (np.array(bench.label(file, dedup={"threshold": at})[200:]) == "duplicate" for at in (0.5, 1))
    assert loose[similarities > 0.62].mean() > 0.9
    assert strict[similarities == 1].all() and not strict[similarities < 0.95].any()


def test_verdicts_do_not_depend_on_chunks_buckets_or_memory(bench, monkeypatch):
    rng = random.Random(1)
    template = random_text(rng, 90)
    texts = [f"{template} {random_text(rng, rng.randint(5, 40))}" for _ in range(600)]
    file = bench.write("a.jsonl", texts)
    expected, listed = bench.run(file, dedup="near").fates, bench.matches
    assert 20 < expected.count("duplicate") < 400
    monkeypatch.setattr(match, "BUCKET_ENTRIES", 1500)
    monkeypatch.setattr(matching, "LEADERS_AT_ONCE", 50)
    monkeypatch.setattr(matches, "WINDOW", 128)
    assert bench.run(file, dedup="near", chunk_mb=0.05).fates == expected
    assert bench.ran["match"] == 7 and bench.matches == listed


def test_the_first_copy_stays_wherever_its_hash_sends_it(bench):
    rng = random.Random(2)
    pages = [random_text(rng) for _ in range(40)]
    file = bench.write("a.jsonl", [f"{page} copy{number}" for number in range(10) for page in pages])
    shares = {"partition": {"valid": 0.3}}
    assert bench.label(file, dedup="near", **shares) == bench.label(file, **shares)[:40] + ["duplicate"] * 360


def test_files_rank_in_the_order_of_their_names_however_they_are_batched(bench):
    rng = random.Random(3)
    texts = [random_text(rng) for _ in range(41)]
    for number in range(40):
        bench.write(f"web/{number:02}.jsonl", [texts[number].upper(), texts[number + 1]])
    bench.run("web", dedup="near", chunk_mb=0.01)
    assert [(row["file"], row["line"]) for row in bench.matches] == [(f"web/{at:02}.jsonl", 1) for at in range(1, 40)]


def test_held_out_sources_outrank_the_rest(bench):
    rng = random.Random(4)
    first, second, *own = (random_text(rng) for _ in range(5))
    sources = [
        bench.write("web.jsonl", [first, second, own[0]]),
        {"path": bench.write("valid.jsonl", [first.title(), second.title(), own[1]]), "partition": "valid"},
        {"path": bench.write("test.jsonl", [second.upper(), own[2]]), "partition": "test"},
    ]
    assert bench.label(sources, dedup="near") == [
        *("duplicate", "duplicate", "train"),
        *("valid", "duplicate", "valid"),
        *("test", "test"),
    ]


def test_a_filtered_document_takes_no_copy_with_it(bench):
    text = random_text(random.Random(5))
    file = bench.write("a.jsonl", [{"text": text, "ok": ok} for ok in (False, True, True)])
    for dedup in ("near", True):
        assert bench.label({"path": file, "where": {"ok": True}}, dedup=dedup) == ["where.ok", "train", "duplicate"]


def test_short_and_wordless_texts_match_only_their_equals(bench):
    texts = ["Hello, you", "hello you!", "you hello", "?!", "🙂", "?!", *(f"w{n}.example" for n in range(300_000))]
    fates = bench.label(bench.write("a.jsonl", [*texts, texts[-1]]), dedup="near")
    assert [at for at, fate in enumerate(fates) if fate != "train"] == [1, 5, len(texts)]


def test_a_copy_is_found_among_many_pages_of_one_template(bench):
    rng = random.Random(6)
    template = random_text(rng, 60)
    pages = [f"{template} {random_text(rng, 30)}" for _ in range(5000)]
    fates = bench.label(bench.write("a.jsonl", pages + [f"{page} again" for page in pages[:200]]), dedup="near")
    assert fates == ["train"] * 5000 + ["duplicate"] * 200
