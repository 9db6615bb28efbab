PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run demo bytecode test test-slow lint bench accuracy unseen evidence fit upgrade vandal soak scale limits journal fuzz clean

run: $(VENV)/.runtime
	$(BIN)/spamd serve $(ARGS)

demo: $(VENV)/.runtime
	$(BIN)/spamd demo

# Where Python may not write bytecode as it goes, every spamd that a test starts would compile itself again.
bytecode: $(VENV)/.dev
	@$(BIN)/python -m compileall -q spamd

# Many tests wait for a server, so more workers than cores pay.
WORKERS ?= 4
# Where it may write bytecode, pytest need not compile every test again in each worker.
PYTEST = PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

test: bytecode
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: bytecode
	$(PYTEST) -m slow $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: bytecode
	$(BIN)/python -m benchmarks.speed $(ARGS)

accuracy: $(VENV)/.dev
	$(BIN)/python -m benchmarks.accuracy $(ARGS)
	$(BIN)/python -m benchmarks.unseen
	$(BIN)/python -m benchmarks.evidence

unseen evidence fit upgrade vandal soak scale limits journal: $(VENV)/.dev
	$(BIN)/python -m benchmarks.$@ $(ARGS)

fuzz: $(VENV)/.dev
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[fuzz]'
	$(BIN)/python -m fuzz.run $(ARGS)

clean:
	rm -rf build dist *.egg-info .*_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "spamd needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# Installing again builds the kernels again.
KERNELS = $(shell find spamd -name "*.pyx")

$(VENV)/.runtime: pyproject.toml $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
