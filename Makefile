# Every target sets up what it needs in .venv. Only Python 3.11 or later and make are assumed.
PYTHON ?= python3
BIN := .venv/bin

# Narrows a slow target, as in `make demo-local ARGS="--task lock-in"`.
ARGS ?=

.PHONY: demo demo-local test lint bench constraints

demo: .venv/has-base
	@$(BIN)/jb demo

# Status 3 only says that some cells are missing, which a model this small may well cause.
demo-local: .venv/has-local
	@$(BIN)/jb demo demo-local > /dev/null
	scripts/with-local-model $(BIN)/jb -C demo-local run --model ollama/smol --concurrency 1 --yes $(ARGS) || [ $$? = 3 ]
	@$(BIN)/jb -C demo-local leaderboard --scaffold plain $(ARGS)
	@$(BIN)/jb -C demo-local report $(ARGS)

# Leaves out the tests marked slow, unless it is `make test SLOW=1`, as in CI.
# Many tests start a process, which would compile the package anew where PYTHONDONTWRITEBYTECODE is set.
test: .venv/has-test
	@$(BIN)/python -m compileall -q benchmark
	OMP_NUM_THREADS=1 $(BIN)/pytest --dist worksteal --numprocesses auto --maxprocesses 4 $(if $(SLOW),,-m "not slow")

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m bench $(ARGS)

# Move every pin to the newest version that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[test,lint,local,bench]"
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv, which takes a minute the first time." >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
