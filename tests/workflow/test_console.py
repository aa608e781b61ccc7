"""What a run prints, and that a dry run changes nothing."""

import os
import pty
import subprocess

from support.corpus import documents, write_csv
from support.exporting import contents
from support.project import ENVIRONMENT


def test_a_run_prints_a_few_plain_lines_and_a_dry_run_counts_chunks(project, local_bert):
    write_csv(project.folder / "corpus.csv", documents(2000))
    project.configure(sources=["corpus.csv"], tokenizer=local_bert, objective="mlm", chunk_mb=0.02)

    def dry_run():
        def files():
            return {name: data for name, data in contents(project.folder).items() if not name.startswith(".snakemake")}

        before, output = files(), project.run("-n").output
        assert files() == before
        return output

    assert "1 of 1 part stale" in dry_run()
    run = project.run()
    chunks = run.jobs["mask"]
    assert chunks > 30 and len(run.output.splitlines()) < 25 and "jobid" not in run.output
    assert f"rebuilt  split 1 part, tokenize {chunks} chunks, mask {chunks} chunks" in run.output
    assert "rule tokenize:" in max(project.folder.glob(".snakemake/log/*")).read_text()

    (project.output / project.meta["train"][0]).unlink()
    next(project.cache.store.glob("mask/*/*.train.arrow")).unlink()
    assert f"mask      1 of {chunks} chunks stale" in dry_run()
    project.configure(seed=1)
    assert f"tokenize  0 of {chunks} chunks stale\nmask      {chunks} of {chunks} chunks stale" in dry_run()

    ours, theirs = pty.openpty()
    environment = ENVIRONMENT | {"TQDM_NCOLS": "100", "TQDM_NROWS": "24"}
    subprocess.run(["snakemake", "-c2"], cwd=project.folder, env=environment, stderr=theirs, check=True)
    os.set_blocking(ours, False)
    shown = os.read(ours, 10**5).decode()
    assert "mask      100%|" in shown and "B/s" in shown and " left" in shown
    assert project.last_run == {
        "rebuilt": {"split": 0, "tokenize": 0, "mask": chunks},
        "reused": {"split": 1, "tokenize": chunks, "mask": 0},
    }
