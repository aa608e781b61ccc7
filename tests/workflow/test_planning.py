"""Keys, and how many jobs ask for what."""

import fcntl
import shutil
from pathlib import Path

import pytest
from support.building import build_here, plan, run_as_workers, run_stages
from support.corpus import GPT2, documents, write_csv

from shardsmith.commands import verify as verify_command
from shardsmith.config.model import Config
from shardsmith.core.errors import UserError
from shardsmith.encode.encoder import Encoder
from shardsmith.pipeline import build as build_module
from shardsmith.pipeline.scheduling import Site, Staleness, schedule, survey
from shardsmith.pipeline.stage import Workload
from shardsmith.pipeline.stages import Tokenize
from shardsmith.report.summary import summary
from shardsmith.store.locks import lock
from shardsmith.store.meta import read_meta


@pytest.fixture
def config(tmp_path, monkeypatch, local_bert):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("corpus.csv"), documents(100))
    return {"sources": "corpus.csv", "tokenizer": local_bert, "objective": "mlm", "chunk_mb": 0.02}


def test_a_new_library_redoes_what_it_shapes_and_the_meta_file_names_it(config, monkeypatch):
    _, first = run_stages(plan(**config))
    planned, installed = plan(**config, seed=1), build_module.version
    monkeypatch.setattr(build_module, "version", lambda name: "99" if name == "numpy" else installed(name))
    with pytest.raises(UserError, match="this job has numpy 99, but the run was planned with"):
        run_as_workers(planned)
    assert run_stages(plan(**config))[1] == {"mask": first["mask"], "meta": 1}
    assert read_meta(Path("results"))["versions"]["numpy"] == "99"


def test_a_local_tokenizer_edited_as_the_run_starts_is_noticed(config):
    vocabulary = Path(shutil.copy(config["tokenizer"], "vocab.txt"))
    planned = plan(**config | {"tokenizer": "vocab.txt"})
    vocabulary.write_text(vocabulary.read_text().replace("\nthe\n", "\nthe-no-more\n"))
    with pytest.raises(UserError, match=r"vocab\.txt changed during the run"):
        run_stages(planned)


def test_a_failed_audit_withdraws_the_engine_from_every_chunk(config, monkeypatch):
    """The engine is wrong on every chunk, but only the last one shows it."""
    config |= {"tokenizer": GPT2, "objective": "tokens"}
    right = read_meta(build_here(**config, cache="other", output="right").output)
    encode, calls = Encoder.encode, []

    def encode_wrongly(encoder, texts):
        ids = encode(encoder, texts)
        if encoder._arguments[1] == "auto":
            calls.append(texts)
            encoder.audit_failed = len(calls) == len(right["train"])
            return type(ids)(ids.values[::-1].copy(), ids.offsets)
        return ids

    monkeypatch.setattr(Encoder, "encode", encode_wrongly)
    meta = read_meta(run_as_workers(plan(**config)).output)
    assert len(calls) > 2 and meta["shards"] == right["shards"]
    assert meta["total"]["engines"] == {"tokenizers": 100} and "withdrawn" in summary(meta, Path("results"))


def test_spelt_special_tokens_are_counted_and_one_source_can_parse_them(config):
    for name in ("plain", "rendered"):
        write_csv(Path(f"{name}.csv"), [f"{name} one<|endoftext|>two", "three"])
    sources = ["plain.csv", {"path": "rendered.csv", "parse_special_tokens": True}]
    config |= {"sources": sources, "tokenizer": GPT2, "objective": "tokens", "partition": {"valid": 0}}
    meta = read_meta(build_here(**config).output)
    plain, rendered = meta["sources"].values()
    assert (plain["spelling_special"], rendered["spelling_special"]) == (1, 0)
    assert plain["tokens"]["kept"] - rendered["tokens"]["kept"] == 6  # the spelling takes seven tokens
    assert "1 document spelt a special token" in summary(meta, Path("results"))
    verify_command.verify(Path("results"))


@pytest.mark.parametrize(
    ("chunks", "chunk_bytes", "most_jobs"), [(1, 10**5, 1), (2089, 30_000, 30), (16_000, 64e6, 100)]
)
def test_submissions_grow_more_slowly_than_the_work(config, chunks, chunk_bytes, most_jobs):
    build = plan(**config)
    staleness = dict.fromkeys(build.stages, Staleness(Workload(chunks, int(chunks * chunk_bytes)), chunks))
    on_cluster = schedule(build, staleness, Site(cores=2, submissions=100)).stages
    assert (on_cluster["tokenize"].count, on_cluster["partition"].count) == (most_jobs, 1)
    here = schedule(build, staleness, Site(cores=32)).stages["tokenize"]
    assert here.count == min(chunks, 32) and here.count * here.threads <= 32


def test_one_large_file_keeps_every_core_busy(config):
    with Path("large.txt").open("w") as file:
        file.write("A line of text.\n" * 100_000)
        file.truncate(3 * 10**9)
    build = plan(**config | {"sources": {"path": "large.txt", "document": "line"}, "chunk_mb": 64})
    jobs = schedule(build, survey(build), Site(cores=32)).stages
    assert [jobs[stage].count for stage in ("split", "tokenize", "mask")] == [32, 32, 32]


def test_a_file_system_that_refuses_locks_is_named(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(524, "Unknown error 524")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(UserError, match=r"refuses file locks .* Lustre"):
        lock(tmp_path / "a.lock", busy="taken")


def test_a_bug_in_verify_is_not_blamed_on_the_folder(config, monkeypatch):
    build_here(**config)
    monkeypatch.setattr(verify_command, "find_faults", lambda *_: {}["a bug"])
    with pytest.raises(KeyError):
        verify_command.verify(Path("results"))


def jobs_on_32_cores(config, stage):
    build = plan(**config)
    return schedule(build, survey(build), Site(cores=32)).stages[stage].count


def test_a_tokenizer_edited_in_place_gets_jobs_for_every_chunk(config):
    vocabulary = Path(shutil.copy(config["tokenizer"], "vocab.txt"))
    config |= {"tokenizer": "vocab.txt"}
    at_first = jobs_on_32_cores(config, "tokenize")
    build_here(**config)
    vocabulary.write_text(vocabulary.read_text().replace("\nthe\n", "\nthe-no-more\n"))
    assert jobs_on_32_cores(config, "tokenize") == jobs_on_32_cores(config, "mask") == at_first > 1


def test_a_run_that_stopped_after_split_still_gets_jobs_to_mask_the_new_text(config):
    build_here(**config)
    write_csv(Path("corpus.csv"), [text[::-1] for text in documents(100)])
    build_here(**config, until="split")
    assert jobs_on_32_cores(config, "mask") == jobs_on_32_cores(config, "tokenize") > 1


def test_the_version_of_jinja_counts_only_where_a_chat_template_is_used(config):
    assert "jinja2" not in plan(**config).plan.stages["tokenize"].versions
    config |= {"sources": {"path": "chat.jsonl", "chat": {"messages": "messages"}}, "objective": "causal"}
    assert "jinja2" in Tokenize.libraries_for(Config.model_validate(config))
