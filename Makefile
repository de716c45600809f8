PYTHON ?= python3
VENV ?= .venv
MARKS =
BIN := $(VENV)/bin
# The oldest that docs/scoring.md names, and the last before its trees were mended. The newest is in the extra `dev`.
ONNXRUNTIMES = 1.21.0 1.23.2
BENCHMARKS ?= peers plot policies books profit lotteries verdicts intervals factors extensions reviews review_verdicts \
	directions searches trials portfolios scorecards speed growth wide cores memory scoring stalls exports service soak paper

.PHONY: run test test-quick test-all test-floors pytest lint format bench

run: $(VENV)/.installed
	$(BIN)/fairshift serve --demo

test: lint pytest

# For the inner loop: all but the tests marked slow.
test-quick: MARKS = not slow
test-quick: test

test-all: test

pytest: $(VENV)/.installed-dev $(VENV)/kserve/.installed $(ONNXRUNTIMES:%=$(VENV)/onnxruntime-%/.installed)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m "$(MARKS)"

# The quick tests on the lowest version that pyproject.toml allows of each dependency, with current test tools.
test-floors: FLOORS := $(VENV)/floors
test-floors: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip compile --quiet --python $(FLOORS) --resolution lowest-direct --extra onnx pyproject.toml > $(FLOORS)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(FLOORS) --constraints $(FLOORS)/lowest.txt --editable '.[dev]'
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(FLOORS)/bin/pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(VENV)/.installed-bench
	@test -d "$(DATA)" || { echo "Give the data folder: make bench DATA=FOLDER (see docs/benchmarks.md)"; exit 2; }
	$(foreach name,$(BENCHMARKS),$(BIN)/python -m benchmarks.$(name) --data "$(DATA)" $($(name)) &&) true

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fairshift needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[onnx]'
	@touch $@

# KServe's client needs older pandas and psutil than ours, so the test that uses it has an environment for it.
# It has no release for Python 3.14, where that test is skipped.
$(VENV)/kserve/.installed: | $(BIN)/pip
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info >= (3, 14))'; then \
		$(BIN)/python -m venv $(@D) && $(@D)/bin/pip install --quiet 'kserve>=0.21,<0.22'; \
	fi
	@mkdir -p $(@D) && touch $@

# Likewise for old releases of onnxruntime.
$(VENV)/onnxruntime-%/.installed: | $(BIN)/pip
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info >= (3, 14))'; then \
		$(BIN)/python -m venv $(@D) && $(@D)/bin/pip install --quiet 'onnxruntime==$*'; \
	fi
	@mkdir -p $(@D) && touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ $(VENV)/.installed
