# Installing, the ABI check and release files. Paths are relative to the repository's root.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
LICENSEDIR ?= $(PREFIX)/share/licenses/ferrule

# `make dist` installs libraries of its own.
INSTALL_FROM := build/lib
# Scripts run through sh because the sdist keeps no file modes.
INSTALL_FILES = VERSION=$(C_VERSION) SYSTEM_LIBS='$(C_SYSTEM_LIBS)' LIBRARIES="$(INSTALL_FROM)" \
	DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" LIBDIR="$(LIBDIR)" INCLUDEDIR="$(INCLUDEDIR)" \
	LICENSEDIR="$(LICENSEDIR)" sh packaging/install-files
PACKAGING_PYTEST := PROFILE=$(PROFILE) $(VENV)/bin/python -m pytest -q -rsfE -o pythonpath=packaging --timeout=900
ABI_ARGUMENTS := include/ferrule.h build/lib/$(C_SONAME) packaging/abi/baseline.txt

.PHONY: install uninstall dist abi-baseline test-abi test-install test-pip

install: $(INSTALL_FROM)/$(C_SONAME) $(INSTALL_FROM)/libferrule.a
	$(INSTALL_FILES) install

uninstall:
	$(INSTALL_FILES) uninstall

dist: $(VENV)/.tools-dist
	$(VENV)/bin/python packaging/dist.py $(PYTHONS)

abi-baseline: build/lib/$(C_SONAME) $(VENV)/.tools-abi
	PYTHONPATH=packaging $(VENV)/bin/python -m abi --record $(ABI_ARGUMENTS)

test-abi: build/lib/$(C_SONAME) $(VENV)/.tools-abi $(VENV)/.tools-test
	PYTHONPATH=packaging $(VENV)/bin/python -m abi $(ABI_ARGUMENTS)
	$(PACKAGING_PYTEST) packaging/tests/test_abi.py

test-install: build/lib/$(C_SONAME) build/lib/libferrule.a $(VENV)/.tools-test
	$(PACKAGING_PYTEST) packaging/tests/test_install.py

test-pip: $(VENV)/.tools-dist $(VENV)/.tools-test
	$(PACKAGING_PYTEST) packaging/tests/test_pip.py
