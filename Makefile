PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
MAIN_SUITE := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder \
	--ignore tests/integration/console --ignore tests/acceptance --ignore tests/chaos --ignore tests/system

.PHONY: demo test test-distributed test-console test-acceptance test-chaos test-system test-pooler check format docs lock bench-env audit

demo: $(INSTALLED)
	@$(BIN)/sayso demo

# The tests start `sayso` hundreds of times, and Python may have been told not to keep bytecode.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q sayso orchestrator workers approvals memory_service
	$(MAIN_SUITE) -k 'not distributed'

test-distributed: $(INSTALLED)
	$(MAIN_SUITE) -k distributed

test-console: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile tests/integration/console

test-acceptance: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile tests/acceptance

test-chaos: $(INSTALLED)
	$(BIN)/pytest -n 3 tests/chaos

test-system: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile tests/system

test-pooler: export SAYSO_TEST_POOLER = 1
test-pooler: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile tests/integration -k 'postgresql or distributed or test_compose or test_tracing'
	$(BIN)/pytest tests/chaos/test_benchmark.py::test_nothing_is_lost_or_done_twice_under_every_kind_of_fault

check: $(INSTALLED)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(INSTALLED)
	$(BIN)/python -m docs.generate

bench-env: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --require-hashes -r requirements-bench.lock

lock:
	uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11 \
		--extra dev pyproject.toml -o requirements.lock
	uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11 \
		--extra bench --constraint requirements.lock pyproject.toml -o requirements-bench.lock

# It asks PyPI about every locked version, so it needs the internet, and CI leaves it out.
audit:
	uvx pip-audit==2.10.1 --strict --require-hashes --disable-pip --requirement requirements.lock

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --require-hashes -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
