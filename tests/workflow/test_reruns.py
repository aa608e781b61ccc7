"""An edit reruns only the shards that it changes, and the result equals a run from scratch."""

import os
import shutil

from support.corpus import GPT2, documents, write_csv
from support.project import Project


def work(run):
    return run.jobs["tokenize"], run.jobs["mask"]


def test_the_rerun_table(project, local_bert, tmp_path):
    texts = documents(12_000)
    corpus = write_csv(project.folder / "corpus.csv", texts)
    project.configure(sources=[str(corpus)], tokenizer=local_bert, objective={"name": "mlm"}, chunk_mb=2.2)
    chunks = project.run(cores=1).jobs["tokenize"]
    assert chunks >= 3

    assert "Nothing to be done" in project.run().output
    assert project.last_run["rebuilt"] == {"split": 0, "tokenize": 0, "mask": 0}
    os.utime(corpus)
    assert work(project.run()) == (0, 0)
    assert project.last_run["rebuilt"]["split"] == 2  # the file is read in two spans
    assert len(list(project.cache.store.glob("split/*/*"))) == 1  # what it held before is gone
    texts.append("One more row at the end.")
    write_csv(corpus, texts)
    assert work(project.run()) == (1, 1)
    texts.insert(6000, "One more row in the middle.")
    write_csv(corpus, texts)
    assert work(project.run()) == (1, 1)
    before = project.shard_bytes()

    project.configure(objective={"name": "mlm", "mask_probability": 0.3})
    assert project.run().jobs == {"mask": chunks, "meta": 1}
    assert work(project.configure(partition={"valid": 0.1}).run()) == (0, chunks)
    edited = project.shard_bytes()
    assert not set(before) & set(edited)
    fresh = Project(tmp_path / "fresh").configure(**project.config)
    fresh.run(cores=4)
    assert fresh.shard_bytes() == edited

    assert work(project.configure(objective={"name": "mlm"}, partition={}).run()) == (0, 0)
    assert project.shard_bytes() == before
    assert len(list(project.output.rglob("*.arrow"))) == len(before)

    published = project.output / project.meta["train"][0]
    next(path for path in project.cache.store.glob("mask/*/*.arrow") if path.samefile(published)).unlink()
    assert work(project.run()) == (0, 1)

    run = project.configure(tokenizer=GPT2, objective="causal").run()
    assert run.jobs == {"tokenizer": 1, "tokenize": chunks, "mask": chunks, "meta": 1}


def test_damage_to_the_output_is_repaired(project, local_bert):
    project.configure(sources=["examples/data/inaugural.csv"], tokenizer=local_bert, objective="mlm").run()
    before = project.shard_bytes()
    with (project.output / project.meta["train"][0]).open("r+b") as shard:
        shard.seek(5000)
        shard.write(b"damage")
    assert work(project.run()) == (0, 1)
    assert project.shard_bytes() == before
    shutil.rmtree(project.output)
    assert project.run().jobs == {"meta": 1}
    assert project.shard_bytes() == before


def test_a_local_tokenizer_is_known_by_its_content(project, local_bert):
    vocabulary = project.folder / "vocab.txt"
    shutil.copyfile(local_bert, vocabulary)
    project.configure(sources=["examples/data/inaugural.csv"], tokenizer="vocab.txt", objective="tokens").run()
    os.utime(vocabulary)
    assert not project.run().jobs
    vocabulary.write_text(vocabulary.read_text().replace("\nthe\n", "\nthe-no-more\n"))
    assert project.run().jobs == {"tokenizer": 1, "tokenize": 1, "mask": 1, "meta": 1}
    assert project.run("--forcerun", "tokenizer").jobs == {"tokenizer": 1}


def test_dedup_reruns_only_new_chunks_when_data_is_appended(project, local_bert):
    texts = documents(1500)
    corpus = write_csv(project.folder / "corpus.csv", texts + texts[:100])
    project.configure(sources=["corpus.csv"], tokenizer=local_bert, objective="tokens", dedup=True, chunk_mb=0.3).run()
    write_csv(corpus, texts + texts[:100] + texts[200:203] + ["Something new."])
    assert work(project.run()) == (1, 1)
    assert project.meta["total"]["dropped"] == {"duplicate": 103}
    assert project.meta["total"]["kept"] == 1501
