import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.tracing import write_records

from shardsmith.provenance import movements
from shardsmith.provenance.tracer import Tracer
from shardsmith.store.meta import read_meta

TEXTS = [f"w{number} w{number + 1}" for number in range(200)]


def section(printed, title):
    (lines,) = (part.splitlines()[1:] for part in printed.split("\n\n") if part.startswith(f"{title}\n"))
    return [line.strip() for line in lines]


def test_equal_builds_do_not_differ_wherever_they_lie(build, command):
    write_records(Path("a.csv"), TEXTS)
    first = build("first", sources="a.csv")
    write_records(Path("a.csv"), TEXTS)
    assert command("diff", first, build("second", sources="a.csv", cache="other")) == (
        0,
        "first and second do not differ.\n",
    )
    status, printed = command("diff", first, "nowhere")
    assert status == 2 and "holds no dataset_meta.json" in printed


def test_an_edited_input_is_named_with_its_effects(build, command):
    write_records(Path("a.txt"), TEXTS)
    first = build("first", sources="a.txt")
    write_records(Path("a.txt"), [*TEXTS[:5], "w9 w9", "", *TEXTS[6:]])
    status, printed = command("diff", first, build("second", sources="a.txt"))
    assert status == 1 and "Config" not in printed and "Tokenizer" not in printed
    assert section(printed, "Input files") == ["a.txt: changed, 1,782 → 1,783 bytes"]
    assert section(printed, "Counts") == ["a.txt: read: 200 → 201 (+1)", "a.txt: dropped.empty: 0 → 1 (+1)"]
    assert sorted(section(printed, "Documents")) == ["1 came, as train: a.txt:6", "1 went, from train: a.txt:6"]


def test_keys_and_the_tokenizer_are_named(build, shared, command):
    write_records(Path("a.csv"), TEXTS)
    first = build("first", sources="a.csv")
    tokenizer = shared["tokenizer"] | {"add_tokens": ["<new>"]}
    second = build("second", sources=[{"path": "a.csv", "id": 0}], partition={"valid": 0.1}, tokenizer=tokenizer)
    printed = command("diff", first, second)[1]
    assert section(printed, "Config") == [
        "source a.csv: id: null → 0",
        'tokenizer.add_tokens: [] → ["<new>"]',
        "partition.valid: 0.0 → 0.1".replace("0.0", str(read_meta(first)["config"]["partition"]["valid"])),
    ]
    assert [line.partition(":")[0] for line in section(printed, "Tokenizer")] == ["hash", "vocab_size"]
    (moved,) = section(printed, "Documents")
    assert moved.startswith(f"{read_meta(second)['valid_size']} moved from train to valid: such as a.csv:")


def test_a_key_inside_a_list_is_named_and_not_the_whole_list(build, command):
    write_records(Path("a.txt"), TEXTS)
    folders = [
        build(f"results-{shuffle}", sources="a.txt", export=["npy", {"name": "parquet", "shuffle": shuffle}])
        for shuffle in (False, True)
    ]
    assert section(command("diff", *folders)[1], "Config") == ["export[1].shuffle: false → true"]


def test_the_same_files_under_other_paths_are_recognised(build, command):
    for number in range(40):
        write_records(Path(f"mine/{number}.txt"), TEXTS[number::40])
    shutil.copytree("mine", "theirs")
    folders = [build(f"results-{name}", sources=name) for name in ("mine", "theirs")]
    status, printed = command("diff", *folders)
    assert status == 1 and "Counts" not in printed and "Documents" not in printed
    assert "The shards are the same, byte for byte." in printed
    assert section(printed, "Input files")[::30] == [
        "mine/0.txt: the same bytes are at theirs/0.txt",
        "and 10 more, which --all shows",
    ]
    assert len(section(command("diff", *folders, "--all")[1], "Input files")) == 40


def test_an_edited_python_filter_is_named(build, command):
    write_records(Path("a.txt"), TEXTS)
    folders = []
    for word in ("w7", "w8"):
        Path(f"tidy_{word}.py").write_text(
            f"def tidy(text):\n    return None if text.startswith('{word} ') else text\n"
        )
        Path(f"tidy_{word}.py").replace("tidy.py")
        folders.append(build(word, sources="a.txt", filters=[{"python": "tidy.py:tidy"}]))
    size = Path("tidy.py").stat().st_size
    assert section(command("diff", *folders)[1], "Input files") == [f"tidy.py: changed, and still {size} bytes"]


@pytest.mark.parametrize("seed", range(3))
def test_movements_match_a_plain_count_of_the_records(build, monkeypatch, seed):
    monkeypatch.setattr(movements, "BUCKET_DOCUMENTS", 70)
    rng, sides = random.Random(seed), []
    common = rng.choices(TEXTS, k=300)
    for side in range(2):
        records = write_records(Path(f"{side}.txt"), common + rng.choices(TEXTS, k=50))
        partition = {"valid": 0.3, "seed": side * seed}
        output = build(
            f"results{side}", sources=f"{side}.txt", partition=partition, chunk_mb=0.002, dedup=side + seed > 1
        )
        tracer = Tracer(output, read_meta(output))
        sides.append((tracer, [(record.text, tracer.record(record.file, record.line)["fate"]) for record in records]))
    (first, before), (second, after) = sides
    found = movements.find_movements(first, second)

    def total(is_meant):
        return sum(movement.documents for change, movement in found.items() if is_meant(change))

    old_texts, new_texts = (Counter(text for text, _ in fates) for fates in (before, after))
    assert total(lambda change: change.before is None) == (new_texts - old_texts).total() > 0
    assert total(lambda change: change.after is None) == (old_texts - new_texts).total() > 0
    lost, gained = Counter(before) - Counter(after), Counter(after) - Counter(before)
    for fate in ("train", "valid", "duplicate"):
        assert total(lambda change, fate=fate: change.before == fate) == sum(
            lost[key] for key in lost if key[1] == fate
        )
        assert total(lambda change, fate=fate: change.after == fate) == sum(
            gained[key] for key in gained if key[1] == fate
        )
    for change, movement in found.items():
        fates, changed = (after, gained) if change.after else (before, lost)
        for text, fate in (fates[origin["line"] - 1] for origin in movement.examples):
            assert fate == (change.after or change.before) and changed[text, fate]
