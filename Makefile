PYTHON ?= python3
BIN := .venv/bin
# Tests run on the CPU, side by side, whatever the machine has.
PYTEST := CUDA_VISIBLE_DEVICES= $(BIN)/pytest -n 2 --dist worksteal

.PHONY: help install demo test test-slow test-gpu gpu-kit lint benchmark leaderboard

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-11s %s\n", $$1, $$2}' Makefile

install: .venv/.all ## Fill .venv with jdococr and its extras

demo: .venv/.core ## Teach a tiny model to read, on a CPU, in a few minutes, and end with the built-in reader; SEED=1 draws other pages
	$(BIN)/jdococr demo $(if $(SEED),seed=$(SEED)) $(ARGS)

test: .venv/.all ## Run the tests that need no download and no GPU
	$(PYTEST) -m "not slow and not gpu" $(ARGS)

test-slow: .venv/.all ## Run the rest: the whole demo, real weights and servers, all the fonts, every family under ZeRO
	$(PYTEST) -m slow $(ARGS)

test-gpu: .venv/.all ## Run the tests that need a GPU
	$(BIN)/pytest -m gpu $(ARGS)

gpu-kit: .venv/.all ## Pack the project and its wheels for a GPU machine with no network
	$(BIN)/python -m benchmarks.gpu.pack $(ARGS)

lint: .venv/.all ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/.all ## Time training against the paper's method, TRL and ms-swift
	$(BIN)/python -m benchmarks $(ARGS)

leaderboard: .venv/.core ## Score the built-in reader, RapidOCR and Tesseract on the test data in DATA, into eval/
	$(BIN)/python -m benchmarks.leaderboard $(DATA)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.all: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.core
