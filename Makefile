PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint dashboard node-client

demo: .venv/.base
	$(BIN)/agent-memory demo

# The variables keep the idle threads of NumPy and FAISS from spinning on another worker's core.
test: .venv/.dev
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Generates the API's types from the OpenAPI document, and builds against them.
dashboard: .venv/.dev
	cd dashboard && npm ci && ../$(BIN)/python openapi.py | npm run types && npm run build

# OpenAI's client for Node, which the endpoint is tested with.
node-client:
	cd tests/endpoint/node && npm ci --no-audit --no-fund

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.base
