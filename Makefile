# `make` builds everything in release mode; PROFILE=quick builds faster.

.PHONY: all demo test test-rust lint lint-rust clean

all: c cpp python

# Cargo, and the makes that tests start, cannot reach this one's job server.
unexport MAKEFLAGS MFLAGS

include bindings/c/c.mk
include bindings/c/tests/hosts/hosts.mk
include bindings/cpp/cpp.mk
include python/python.mk
include packaging/packaging.mk
include conformance/conformance.mk
include limits/limits.mk
include fuzz/fuzz.mk
include examples/gateway/gateway.mk
include bench/bench.mk
include bench/overload.mk
include soak/soak.mk

demo: all
	$(VENV)/bin/python examples/python/demo.py build/examples/c/frame_ack

# The longest first, for `make --jobs`.
test: test-pip test-rust test-c test-python test-cpp test-hosts test-abi test-install

test-rust:
	FERRULE_LEAK_TRACKING=every $(CARGO) test -p ferrule
	$(CARGO) test -p ferrule --features loom --lib loom

lint: lint-rust lint-features lint-c lint-cpp lint-python

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	$(CARGO) clippy -p ferrule --all-targets --features loom -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc -p ferrule --no-deps

clean:
	rm -rf build dist target $(VENV) python/ferrule/*.so
