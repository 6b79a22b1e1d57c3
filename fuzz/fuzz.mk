# Fuzzing and AddressSanitizer; see docs/testing.md. Paths are relative to the repository's root.

FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
FUZZ_SECONDS ?= 300
FUZZ_JOBS ?= $(shell nproc)
FUZZ_CORPUS ?= build/fuzz/corpus

# Sanitizers are behind a nightly flag, which RUSTC_BOOTSTRAP lets a stable compiler take. Naming the host as
# the target keeps them out of build scripts.
SANITIZED_HOST = $(shell rustc --print host-tuple)
SANITIZED_OUT := $(or $(CARGO_TARGET_DIR),target)
CARGO_FUZZ := build/tools/bin/cargo-fuzz

.PHONY: fuzz fuzz-build asan lint-fuzz

$(CARGO_FUZZ):
	$(CARGO) install --locked --debug --root build/tools cargo-fuzz@0.13.2

# The targets get the versions that the product has.
fuzz/Cargo.lock: Cargo.lock
	cp $< $@

fuzz-build: $(CARGO_FUZZ) fuzz/Cargo.lock
	RUSTC_BOOTSTRAP=1 $(CARGO_FUZZ) build --fuzz-dir fuzz --codegen-units 16 \
		--target $(SANITIZED_HOST) --target-dir $(SANITIZED_OUT)/fuzz

fuzz: fuzz-build
	@fuzz/run $(SANITIZED_OUT)/fuzz/$(SANITIZED_HOST)/release $(FUZZ_CORPUS) $(FUZZ_SECONDS) $(FUZZ_JOBS) $(FUZZ_TARGETS)

# The second run has the tests that two of the checks mislead: a forked child leaks what it inherited on purpose,
# and variables that are moved off the stack cannot measure its depth. Freed memory stays resident in either.
ASAN_APART := guest:: on_a_bounded_stack
ASAN_TEST = RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address $(CARGO) test -p ferrule --features asan --quiet \
	--no-fail-fast --target $(SANITIZED_HOST) --target-dir $(SANITIZED_OUT)/asan

asan:
	$(ASAN_TEST) --tests -- $(addprefix --skip ,$(ASAN_APART) memory_goes_back_to_the_system_after_a_burst)
	ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0 $(ASAN_TEST) --test engine --test process -- $(ASAN_APART)

build/tests/c/sequences: $(wildcard fuzz/c_api/*.[ch])

# The harnesses themselves are linted with the tests that run them.
lint: lint-fuzz
lint-fuzz:
	rustfmt --edition 2024 --check fuzz/targets/*.rs fuzz/c_api/build.rs
