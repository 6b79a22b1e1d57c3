# The Python package. Paths are relative to the repository's root.

PROFILE ?= release
PYTHON ?= python3
VENV := .venv

PYTHON_NATIVE_SOURCES := Cargo.toml Cargo.lock pyproject.toml \
	$(shell find engine/Cargo.toml engine/src bindings/python -type f)

.PHONY: python test-python lint-python

python: $(VENV)/.built-$(PROFILE)

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet 'pip>=25.1'
	touch $@

# Installs one of the dependency groups in pyproject.toml.
.PRECIOUS: $(VENV)/.tools-%
$(VENV)/.tools-%: pyproject.toml $(VENV)/.created
	flock $(VENV) $(VENV)/bin/python -m pip install --quiet --group $*
	touch $@

# The install is editable, so a change to the Python files needs no build.
$(VENV)/.built-$(PROFILE): $(PYTHON_NATIVE_SOURCES) $(VENV)/.tools-build
	rm -f $(VENV)/.built-*
	env -u CONDA_PREFIX VIRTUAL_ENV="$(abspath $(VENV))" $(VENV)/bin/maturin develop --profile $(PROFILE)
	touch $@

test-python: python $(VENV)/.tools-test
	FERRULE_LEAK_TRACKING=every $(VENV)/bin/python -m pytest -q

lint-python: python $(VENV)/.tools-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/python -m mypy.stubtest ferrule --allowlist python/stubtest-allowlist.txt --ignore-unused-allowlist
