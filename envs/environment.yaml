# Written by envs/generate.py from pyproject.toml.
name: shardsmith
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.txt
