PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test test-long lint benchmark openmmlab

demo: install
	$(BIN)/harness run suites/demo.yaml

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-long: install
	$(BIN)/pytest -m long -s

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/pytest tests/benchmarks -m benchmark -s

# The reference for parity tests and the peer in benchmarks. It needs an older torch, and so its own environment.
openmmlab: .openmmlab/installed

.openmmlab/installed:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.openmmlab" --channel conda-forge \
		python=3.10 'mmcv=2.1.0=cpu*' torchvision 'numpy<2' pip 'setuptools<80'
	.openmmlab/bin/pip install --quiet 'numpy<2' 'opencv-python-headless<4.11' \
		mmdet==3.3.0 mmsegmentation==1.2.2 ftfy regex
	touch $@
