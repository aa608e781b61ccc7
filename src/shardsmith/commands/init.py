"""`shardsmith init`: make a folder in which `snakemake` builds the example."""

import shutil
from pathlib import Path

from shardsmith.bundled import BUNDLED
from shardsmith.core.errors import UserError

COPIED = ("Snakefile", "config.yaml", "profiles", "envs/environment.yaml", "envs/requirements.txt", "examples/data")


def init(folder: Path) -> None:
    originals = [path for name in COPIED for path in (BUNDLED / name, *(BUNDLED / name).rglob("*")) if path.is_file()]
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file: name a folder")
    for original in originals:
        target = folder / original.relative_to(BUNDLED)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, target)
        elif target.read_bytes() != original.read_bytes():
            print(f"Kept your {target}.")
    print(f"Ready. In {folder}, edit config.yaml and run: snakemake --cores all")
