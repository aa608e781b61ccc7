import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.corpus import documents, write_csv
from support.project import Project
from support.requirements import require
from support.sites import Cluster, Workstation

OBJECTIVE = {"name": "mlm", "mask_probability": 0.15}


@pytest.fixture(scope="session")
def cluster():
    missing = [name for name in ("slurmctld", "slurmd", "sbatch", "munged", "ip") if not shutil.which(name)]
    require(not missing, f"the test cluster needs {', '.join(missing)}: see tests/support/cluster.sh")
    require(os.geteuid() == 0, "the test cluster needs root")
    # Not under pytest's folder, which is private and has a long name: munge's socket can have neither.
    with Cluster(Path(tempfile.gettempdir()) / f"shardsmith-cluster-{os.getpid()}") as running:
        yield running


@pytest.fixture(params=["workstation", "cluster"])
def site(request):
    return request.getfixturevalue("cluster") if request.param == "cluster" else Workstation()


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, local_bert):
    """A finished local run of three chunks or so."""
    project = Project(tmp_path_factory.mktemp("undisturbed") / "project")
    corpus = write_csv(project.folder.parent / "corpus.csv", documents(2000))
    project.configure(sources=[str(corpus)], tokenizer=local_bert, objective=OBJECTIVE, chunk_mb=0.35).run()
    assert len(project.meta["train"]) >= 3
    return project


@pytest.fixture
def unfinished(project, undisturbed):
    """The same project, with its `tokenize` and `mask` jobs still to run."""
    project.configure(**undisturbed.config)
    shutil.copytree(
        undisturbed.cache.store, project.cache.store, ignore=shutil.ignore_patterns("tokenize", "mask", "meta")
    )
    return project
