"""Snakemake's own flags, and a Snakefile to which the user has added."""

import os
import signal
import subprocess
import time

import pytest
from support.corpus import REPOSITORY, documents, write_csv
from support.project import ENVIRONMENT

ADDITIONS = """
rule mine:
    output:
        touch("mine.txt"),

rule after:
    input:
        rules.all.input,
    output:
        "after.txt",
    shell:
        "ls results/train > {output}"

onstart:
    print("my own start")

onsuccess:
    print("my own end")
"""


@pytest.fixture
def small(project):
    write_csv(project.folder / "corpus.csv", documents(20))
    tokenizer = {"name": str(REPOSITORY / "examples/data/domains/vocab.txt"), "engine": "tokenizers"}
    return project.configure(sources="corpus.csv", tokenizer=tokenizer, objective="tokens", partition={"valid": 0})


def test_forceall_redoes_every_stage_that_the_target_needs_and_no_other(small):
    first = small.run().jobs
    assert small.run("tokenizer_only", "--forceall").jobs == {"tokenizer": 1}
    assert list(small.cache.store.glob("split/**/*.table")) and list(small.cache.store.glob("partition/*.json"))
    assert small.run("--forceall").jobs == first


def test_the_users_rule_and_hooks_work_beside_ours(small):
    with (small.folder / "Snakefile").open("a") as snakefile:
        snakefile.write(ADDITIONS)
    assert "rule mine" in small.run("mine").output and not small.cache.root.exists()
    output = small.run("after").output
    assert ".arrow" in (small.folder / "after.txt").read_text()
    assert output.index("my own start") < output.index("rebuilt  split") < output.index("my own end")


def test_flags_that_run_nothing_write_nothing(small):
    assert "digraph" in small.run("--dag").output
    assert "by content" in small.fail("--touch").output
    assert not small.cache.root.exists()


def test_a_stage_that_the_config_does_not_use_is_refused(small):
    assert "this config has no `mix` stage" in small.fail("--forcerun", "mix", "--until", "mix").output


def test_ctrl_c_is_not_reported_as_a_failure(small):
    run = subprocess.Popen(
        ["snakemake", "-c2"],
        cwd=small.folder,
        env=ENVIRONMENT,
        text=True,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )
    while run.poll() is None and not list(small.cache.logs.glob("*/*.log")):
        time.sleep(0.02)
    os.killpg(run.pid, signal.SIGINT)
    output = run.communicate()[1]
    assert run.returncode and "stopped. Run the same command again" in output and "error" not in output.lower()
