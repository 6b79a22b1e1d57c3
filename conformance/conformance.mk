# Autobahn's WebSocket cases, against the server and the client. Paths are relative to the repository's root.

# Autobahn needs Python 2.7. By default that is the one on the path, or else pyenv's.
PYTHON2 ?= $(firstword $(shell python2.7 -c 'import sys; print(sys.executable)' 2> /dev/null) \
	$(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/2.7*/bin/python2.7) python2.7)
ROLES ?= server client
CASES ?= *

.PHONY: conformance

build/autobahn/.installed:
	$(PYTHON2) -m pip install --quiet --upgrade --target $(@D) --prefer-binary autobahntestsuite==25.10.1
	touch $@

# Autobahn's server listens on every address, so all runs in a network namespace that has only loopback.
conformance: build/examples/c/ws_echo python build/autobahn/.installed
	unshare --map-root-user --net $(VENV)/bin/python conformance/autobahn.py $(PYTHON2) '$(CASES)' $(ROLES)
