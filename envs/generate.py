"""Pin pyproject.toml's dependencies, and theirs, to the installed versions: python envs/generate.py"""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ENVS = Path(__file__).parent
HEADER = "# Written by envs/generate.py from pyproject.toml.\n"
ENVIRONMENT = """\
name: shardsmith
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.txt
"""


def pins(requirements: list[str]) -> str:
    versions, seen = {}, set()
    waiting = [Requirement(line) for line in requirements]
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        versions[name] = distribution(name).version.partition("+")[0]
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, distribution(name).requires or ())
                waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return "".join(f"{name}=={version}\n" for name, version in sorted(versions.items()))


if __name__ == "__main__":
    project = tomllib.loads((ENVS.parent / "pyproject.toml").read_text())["project"]
    (ENVS / "requirements.txt").write_text(HEADER + pins(project["dependencies"]))
    (ENVS / "requirements-dev.txt").write_text(HEADER + pins(project["optional-dependencies"]["dev"]))
    (ENVS / "environment.yaml").write_text(HEADER + ENVIRONMENT)
