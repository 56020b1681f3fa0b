PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo install test test-long lint benchmark speed gpu openmmlab

demo: install
	$(BIN)/harness run suites/demo.yaml

install: .venv/installed

.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-long: install
	$(BIN)/pytest -m long -s

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/pytest tests/benchmarks -m benchmark -s

speed: install openmmlab
	$(BIN)/python -m tests.benchmarks.peers

gpu: install
	$(BIN)/pytest -m gpu tests --tb=long --durations=5

# The reference for parity tests and the peer in benchmarks. It needs an older torch, and so its own environment.
openmmlab: .openmmlab/installed

.openmmlab/installed: | install
	$(BIN)/harness openmmlab install .openmmlab
	touch $@
