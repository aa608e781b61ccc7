"""What ships: the wheel, and the files generated from the config model and pyproject.toml."""

import runpy
import subprocess
import sys
import tomllib
import zipfile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.corpus import REPOSITORY
from support.project import ENVIRONMENT


def test_the_wheel_builds_the_example_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=REPOSITORY, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    where = "import shardsmith.bundled as bundled; print(bundled.SNAKEFILE)"
    script = f"shardsmith init d && cd d && snakemake --cores 2 && python -c '{where}'"
    environment = {**ENVIRONMENT, "PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(script, shell=True, cwd=tmp_path, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith(str(tmp_path / "site"))
    assert (tmp_path / "d" / "results" / "dataset_meta.json").exists()


def test_init_keeps_the_users_files(project):
    (project.folder / "config.yaml").write_text("mine")
    assert "Kept your config.yaml" in project.command("shardsmith", "init", ".").output
    assert (project.folder / "config.yaml").read_text() == "mine"


def test_the_config_reference_is_current():
    for path, text in runpy.run_path(str(REPOSITORY / "docs" / "generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make generate`"


def test_every_dependency_is_pinned():
    pins = dict(line.split("==") for line in (REPOSITORY / "envs" / "requirements.txt").read_text().splitlines()[1:])
    for line in tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]:
        requirement = Requirement(line)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, "run `make generate`"


def test_importing_the_package_loads_nothing_heavy():
    code = (
        "import shardsmith, sys; print(*{'numpy', 'pyarrow', 'torch', 'snakemake', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
