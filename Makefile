PYTHON ?= python3
# Tests often wait, so this pays even on two cores. Each process starts its own services.
TEST_PROCESSES ?= 4
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadgroup --no-loadscope-reorder

.PHONY: run test test-all install lint bench drills

run: .venv/runtime
	$(BIN)/notifier up --demo $(ARGS)

test: .venv/development
	$(PYTEST) $(ARGS)

test-all: test
	$(PYTEST) tests/acceptance tests/browser tests/packaging tests/upgrade $(ARGS)

install: .venv/development

bench: .venv/development
	$(BIN)/python -m tests.benchmarks $(ARGS)

drills: .venv/development
	$(BIN)/python -m tests.drills $(ARGS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python -W ignore::RuntimeWarning manage.py \
		makemigrations --check --dry-run

.venv/runtime: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Notifier needs Python 3.11 or newer. Name one: make PYTHON=python3.12"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --constraint requirements.txt --editable .
	$(BIN)/notifier install-services
	@touch $@

.venv/development: .venv/runtime
	$(PIP) --requirement requirements.txt
	@touch $@
