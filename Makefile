PYTHON ?= python3
CORES ?= all
CORPUS ?= .corpus
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test test-readers lint format generate benchmark

run: .venv/installed
	.venv/bin/snakemake --cores $(CORES)

# More workers than a small machine has cores: the cluster tests mostly wait.
test: .venv/installed-dev .venv-transformers-4/installed
	.venv/bin/pytest -n 4 --dist worksteal

# The trainers' own readers are too heavy for `make test`, so they get an environment of their own.
test-readers:
	$(PYTHON) -m venv .venv-readers
	.venv-readers/bin/pip install --quiet -e . torch==2.13.0 pytest hypothesis megatron-core==0.16.1 datatrove==0.10.1
	.venv-readers/bin/pytest tests/export/heavy_readers

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/snakefmt --check Snakefile workflow

format: .venv/installed-dev
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .
	.venv/bin/snakefmt Snakefile workflow

generate: .venv/installed-dev
	.venv/bin/python docs/generate.py
	.venv/bin/python envs/generate.py

benchmark: .venv/installed-dev
	.venv/bin/pip install --quiet -c envs/requirements.txt -e '.[bench]'
	.venv/bin/python -m benchmarks $(CORPUS) $(TOPICS)

.venv/installed: pyproject.toml envs/requirements.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -c envs/requirements.txt -e .
	.venv/bin/python -m compileall -q src
	touch $@

# Many trainers pin transformers 4, so the tests load saved tokenizers there too. It needs no torch for that.
.venv-transformers-4/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile 'transformers==4.57.*'
	touch $@

.venv/installed-dev: .venv/installed envs/requirements-dev.txt
	.venv/bin/pip install --quiet -c envs/requirements.txt -c envs/requirements-dev.txt -e '.[dev]'
	touch $@
