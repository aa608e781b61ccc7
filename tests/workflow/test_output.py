"""What a run leaves in the output folder, and what it never touches."""

import shutil

import datasets
from support.corpus import T5, documents, speeches, write_csv
from support.project import Project
from transformers import AutoTokenizer


def test_the_example_loads_after_a_move(project, tmp_path):
    run = project.run()
    meta = project.meta
    assert f"{len(speeches())} read" in run.output and f"{meta['train_size']:,} rows" in run.output
    moved = str(shutil.move(project.output, tmp_path / "moved"))
    loaded = datasets.load_dataset(moved, cache_dir=tmp_path / "datasets")
    assert loaded.num_rows == {"train": meta["train_size"], "validation": meta["valid_size"]}
    row = loaded["train"][0]
    tokenizer = AutoTokenizer.from_pretrained(f"{moved}/tokenizer")
    assert row["input_ids"][0] == tokenizer.cls_token_id and len(row["labels"]) == len(row["input_ids"]) <= 128


def test_odd_names_stay_text_and_equal_chunks_both_arrive(tmp_path, local_bert):
    odd = 'it\'s {a} $(touch pwned) "é"'
    project = Project(tmp_path / odd)
    for name in ("one", "two"):
        write_csv(project.folder / odd / f"{name} {odd}.csv", documents(100))
    sources = [f"{odd}/{name} {odd}.csv" for name in ("one", "two")]
    project.configure(
        sources=sources, tokenizer=local_bert, objective="tokens", output=f"out {odd}", cache=f"cache {odd}"
    )
    assert project.run().jobs["mask"] == 1
    assert len(project.rows("train")) + len(project.rows("valid")) == project.meta["total"]["kept"] == 200
    assert not list(tmp_path.rglob("pwned"))
    assert not project.run().jobs


def test_faults_leave_the_last_good_output_and_the_users_files(project, local_bert):
    write_csv(project.folder / "corpus.csv", documents(50))
    write_csv(project.folder / "header-only.csv", [])
    good = {"sources": ["*.csv"], "tokenizer": local_bert, "objective": "mlm"}
    project.configure(**good).run()
    assert project.meta["total"]["empty_files"] == 1
    notes = project.output / "train" / "notes.txt"
    notes.write_text("mine")
    before = project.shard_bytes()

    faults = [
        ({"objective": {"name": "mlm", "lenght": 64}}, "Did you mean `length`?"),
        ({"sources": ["absent.csv"]}, "absent.csv"),
        ({"sources": [{"path": "corpus.csv", "column": "body"}]}, "body"),
        ({"objective": "span"}, "sentinel"),
    ]
    for edit, message in faults:
        run = project.configure(**good | edit).fail()
        assert message in run.output and not run.jobs
    run = project.configure(**good | {"tokenizer": T5}).fail()
    assert "mask token" in run.output and not run.jobs["tokenize"]
    run = project.configure(**good | {"objective": {"name": "mlm", "min_tokens": 10**6}}).fail()
    assert "train would have no rows" in run.output and "50 as min_tokens" in run.output
    assert project.shard_bytes() == before

    project.configure(**good, seed=1).run()
    assert notes.read_text() == "mine"

    (project.folder / "theirs").mkdir()
    (project.folder / "theirs" / "README.md").write_text("mine")
    assert "README.md is in the way" in project.configure(output="theirs").fail().output
    assert [path.read_text() for path in (project.folder / "theirs").iterdir()] == ["mine"]


def test_deleted_files_come_back_and_the_users_scripts_are_not_imported(project, local_bert):
    (project.folder / "tokenize.py").write_text("raise SystemExit(3)")
    project.configure(sources=["examples/data/inaugural.csv"], tokenizer=local_bert, objective="mlm").run()

    (project.output / "dataset_meta.json").unlink()
    project.configure(seed=1).run()
    shards = {project.output / path for path in project.meta["shards"]}
    assert set(project.output.rglob("*.arrow")) == shards

    shutil.rmtree(project.cache.path("mask"))
    project.run()
    assert {shard.stat().st_nlink for shard in shards} == {2}

    (project.output / "dataset_meta.json").unlink()
    (project.output / "README.md").write_text("mine")
    assert "README.md has changed" in project.fail().output


def test_another_config_file_takes_nothing_from_the_first(project, local_bert):
    project.configure(sources=["absent.csv"], tokenizer="absent", objective={"name": "mlm", "length": 16}, seed=5)
    (project.folder / "my.yaml").write_text(
        f"sources: [examples/data/inaugural.csv]\ntokenizer: {local_bert}\nobjective: {{name: mlm}}\n"
    )
    project.run("--configfile", "my.yaml", "--config", "objective={mask_probability: 0.2}")
    config = project.meta["config"]
    assert (config["seed"], config["objective"]["length"], config["objective"]["mask_probability"]) == (0, 128, 0.2)


def test_clean_keeps_what_outputs_need_and_what_is_not_ours(project, local_bert):
    write_csv(project.folder / "corpus.csv", documents(2000))
    theirs = [project.folder / "work" / name / f"{'0' * 24}.txt" for name in ("text", "mask", "logs/mine")]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    project.configure(sources=["corpus.csv"], tokenizer=local_bert, objective="mlm", cache="work").run()
    project.configure(seed=1).run()
    project.configure(seed=2, output="second").run()

    def cached_shards():
        return len(list(project.cache.store.glob("mask/*/*.train.arrow")))

    promised = project.command("shardsmith", "clean", "--dry-run").output
    assert cached_shards() == 3
    cleaned = project.command("shardsmith", "clean").output
    assert cleaned == promised.replace("Would free", "Freed") and "Freed 0.0 MB" not in cleaned
    assert cached_shards() == 2
    assert not project.run().jobs
    assert project.configure(seed=1, output="results").run().jobs.keys() <= {"meta"}
    assert project.configure(seed=3).run().jobs == {"mask": 1, "meta": 1}

    for output in ("results", "second"):
        shutil.rmtree(project.folder / output)
    project.command("shardsmith", "clean")
    left = {path for path in project.cache.root.rglob("*") if path.is_file() and path.suffix not in (".lock", ".TAG")}
    assert left == {*theirs, project.cache.last_run}


def test_jobs_fit_in_memory_and_a_run_can_stop_at_any_stage(project, local_bert):
    write_csv(project.folder / "corpus.csv", documents(1000))
    project.configure(sources=["corpus.csv"], tokenizer=local_bert, objective="mlm", chunk_mb=0.3)
    run = project.run("--verbose", "--until", "tokenize", "--jobs", "32", cores=32)
    assert "stopped before it published" in run.output
    assert "Provided resources: mem_mb=" in run.output and run.jobs.keys() == {"split", "tokenizer", "tokenize"}
    output = project.run("--verbose", "--resources", "mem_mb=100", cores=32).output
    assert output.count("rule mask:") > 1 and output.count("Execute 1 jobs") == output.count("Execute ")
