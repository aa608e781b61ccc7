"""How a cluster run shares its jobs among submissions, as a dry run shows it."""

import re

import pytest
from support.corpus import documents, write_csv

from shardsmith.pipeline.submissions import LARGEST, USUAL_COUNT, deal


@pytest.mark.parametrize(("flags", "largest"), [((), 3), (("--group-components", "chunks=5"), 5)])
def test_a_resumed_run_submits_each_job_once(project, local_bert, flags, largest):
    corpus = write_csv(project.folder / "corpus.csv", documents(2000))
    project.configure(sources=[str(corpus)], tokenizer=local_bert, objective="mlm", chunk_mb=0.008)
    project.run("--until", "partition", "tokenizer")
    chunks = len(list(project.folder.glob(".shardsmith/text/*")))
    assert 2 * USUAL_COUNT["chunks"] < chunks <= 3 * USUAL_COUNT["chunks"]

    run = project.command("snakemake", "--profile", "profiles/slurm", "--dry-run", *flags)

    assert run.jobs == {"tokenize": chunks, "mask": chunks, "meta": 1}
    submissions = re.split("Group job", run.output)[1:]
    assert max(text.count("rule tokenize:") for text in submissions) == largest
    assert len(submissions) <= USUAL_COUNT["chunks"]


def test_submissions_are_even_in_the_work_that_is_left(tmp_path):
    done, missing = tmp_path, tmp_path / "missing"
    count = USUAL_COUNT["chunks"]
    names = deal("chunks", [(str(number), done if number % count else missing) for number in range(count * count)])
    assert len({names[str(number)] for number in range(0, count * count, count)}) == count


def test_a_huge_run_makes_more_submissions_and_not_larger_ones(tmp_path):
    names = deal("chunks", [(str(number), tmp_path / "missing") for number in range(160 * LARGEST)])
    assert len(set(names.values())) == 160
