PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test check benchmark lock

# Runs the first tutorial on the local model, prints its answers and writes build/demo.html.
demo: $(VENV)/.demo
	$(BIN)/python scripts/demo.py

test: check .venv-colab/.colab
	scripts/get-browser
	scripts/get-bubblewrap
	$(BIN)/pytest -n 2 --dist loadgroup -m "not needs_py312"
	.venv-colab/bin/pytest -n 2 --dist loadgroup -m "both_stacks or needs_py312"

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.dev .venv-peers/.peers
	$(BIN)/python benchmarks/peers.py .venv-peers/bin/python

lock: $(VENV)/.uv
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o requirements/dev.txt
	$(UV) pip compile --quiet --python-version 3.12 --no-header --no-annotate --all-extras \
		--group test -c requirements/colab-pins.txt pyproject.toml -o requirements/colab.txt

# uv installs in seconds, and fetches the peers' Python if this machine has none.
UV := UV_SYSTEM_CERTS=1 $(BIN)/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode

$(VENV)/.uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv==0.14.0
	touch $@

$(VENV)/.demo: $(VENV)/.uv pyproject.toml requirements/dev.txt
	$(INSTALL) -p $(VENV) -c requirements/dev.txt -e . --group demo
	touch $@

$(VENV)/.dev: $(VENV)/.uv pyproject.toml requirements/dev.txt
	$(INSTALL) -p $(VENV) -r requirements/dev.txt -e .
	touch $@

.venv-peers/.peers: $(VENV)/.uv requirements/peers.txt
	$(UV) venv --quiet --allow-existing --python "$$(scripts/find-python 3.12)" .venv-peers
	$(INSTALL) -p .venv-peers -r requirements/peers.txt
	touch $@

.venv-colab/.colab: $(VENV)/.uv pyproject.toml requirements/colab.txt
	$(UV) venv --quiet --allow-existing --python "$$(scripts/find-python 3.12)" .venv-colab
	$(INSTALL) -p .venv-colab -r requirements/colab.txt -e .
	touch $@
