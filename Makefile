PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# pip would compile on one core.
INSTALL := $(PIP) install --no-compile -c constraints.txt
COMPILE := -$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib
# Tests start many processes, and each would otherwise compile the source anew.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-long lint format constraints

run: .venv/.installed
	$(BIN)/python manage.py serve --demo --open $(ARGS)

test: .venv/.installed-dev .venv/.installed-a2a-0.3
	$(PYTEST) -m "not long" $(ARGS)
	$(PYTEST) --team -m "both_modes and not long" $(ARGS)

# The long drills, the long fuzzing, and installs into fresh environments.
test-long: .venv/.installed-dev
	$(PYTEST) --numprocesses 0 -m long $(ARGS)
	$(PYTEST) --numprocesses 0 --team -m "both_modes and long" $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	STUDIO_HOME=.venv/studio-home $(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/.installed-dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

# Pins the newest versions that requirements.txt and the dev group allow.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(PIP) install --upgrade 'pip>=25.1'
	$(PIP) install -r requirements.txt --group dev
	$(PIP) freeze > constraints.txt

.venv/.installed: requirements.txt constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Turn Studio needs Python 3.15 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(INSTALL) -r requirements.txt
	$(COMPILE)
	@touch $@

.venv/.installed-dev: .venv/.installed pyproject.toml
	$(PIP) install 'pip>=25.1'
	$(INSTALL) --group dev
	$(COMPILE)
	@touch $@

# The older official A2A client, which cannot share an environment with the newer.
.venv/.installed-a2a-0.3: .venv/.installed-dev tests/a2a/older_requirements.txt
	$(PYTHON) -m venv --without-pip .venv/a2a-0.3
	$(PIP) --python .venv/a2a-0.3 install --no-compile -r tests/a2a/older_requirements.txt
	@touch $@
