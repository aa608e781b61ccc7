PYTHON ?= python3
CORES ?= all
CORPUS ?= .corpus
SITE := 'import site; print(site.getsitepackages()[0])'
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test test-readers lint format generate benchmark

run: .venv/installed
	.venv/bin/snakemake --cores $(CORES)

# More workers than a small machine has cores: the cluster tests mostly wait.
test: .venv/installed-dev .venv-transformers-4/installed
	.venv/bin/pytest -n 4 --dist worksteal

# The trainers' own readers are too heavy for `make test`, so they get an environment of their own.
test-readers: .venv-readers/installed
	.venv-readers/bin/python -m pytest tests/*/heavy_readers

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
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

# It sees the packages of .venv, so only the readers are installed. The last two come without their dependencies, which
# hold torchvision, cloud clients and, for Mosaic, older releases of ours. The line before has what they import.
.venv-readers/installed: .venv/installed-dev Makefile
	.venv/bin/python -m venv --without-pip $(@D)
	echo "import site; site.addsitedir('$$(.venv/bin/python -c $(SITE))')" > "$$($(@D)/bin/python -c $(SITE))/venv.pth"
	$(@D)/bin/python -m pip install --quiet --no-compile -c envs/requirements.txt torch==2.13.0 \
		megatron-core==0.16.1 datatrove==0.10.1 boto3 Brotli catalogue obstore pillow python-snappy tifffile zstd
	$(@D)/bin/python -m pip install --quiet --no-compile --no-deps litdata==0.2.78 mosaicml-streaming==0.13.0
	touch $@

# Many trainers pin transformers 4, so the tests load saved tokenizers there too. It needs no torch for that.
.venv-transformers-4/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile 'transformers==4.57.*'
	touch $@

.venv/installed-dev: .venv/installed envs/requirements-dev.txt
	.venv/bin/pip install --quiet -c envs/requirements.txt -c envs/requirements-dev.txt -e '.[dev]'
	touch $@
