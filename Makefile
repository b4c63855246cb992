PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test lint study benchmark gpu-check

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 -q $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

study: .venv/installed
	$(BIN)/python benchmarks/study.py outputs/study

gpu-check: .venv/installed
	$(BIN)/python benchmarks/gpu_check.py $(ARGS)

benchmark: .venv/installed-dev
	$(BIN)/python benchmarks/training_speed.py $(ARGS)
	$(BIN)/python benchmarks/ceiling.py
	$(BIN)/python benchmarks/sampling_speed.py
	$(BIN)/python benchmarks/scoring_speed.py
	$(BIN)/python benchmarks/start_up.py
	$(BIN)/python benchmarks/host_cost.py
	$(BIN)/python benchmarks/small_data.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
