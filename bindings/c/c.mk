# The C library, its header, examples and tests. Paths are relative to the repository's root.

PROFILE ?= release
CARGO ?= cargo
CFLAGS ?= -O2 -g
# The protocols in the C library: any of tls, http, websocket, mqtt and redis. `make libraries FEATURES=` has none.
FEATURES = default

C_CARGO_OUT := $(or $(CARGO_TARGET_DIR),target)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
C_VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
C_SONAME := libferrule.so.$(firstword $(subst ., ,$(C_VERSION)))
C_LIBRARY_SOURCES := Cargo.toml Cargo.lock engine/Cargo.toml bindings/c/Cargo.toml bindings/c/build.rs \
	$(shell find engine/src bindings/c/src)
C_WARNINGS := -Wall -Wextra -Wpedantic
C_COMPILE := -std=c99 -D_POSIX_C_SOURCE=200809L $(C_WARNINGS) -Iinclude
C_SYSTEM_LIBS := -pthread -ldl -lm
C_BUILT := build/.c-built-$(PROFILE)-$(shell echo $(sort $(FEATURES)) | tr ' ' ,)

C_EXAMPLE_SOURCES := $(wildcard examples/c/*.c)
C_EXAMPLES := $(C_EXAMPLE_SOURCES:examples/c/%.c=build/examples/c/%)
C_TEST_LINK = -Lbuild/lib -lferrule -pthread '-Wl,-rpath,$$ORIGIN/../../lib' $(LDFLAGS)
C_TEST_SOURCES := $(wildcard bindings/c/tests/*.c)
C_TESTS := $(C_TEST_SOURCES:bindings/c/tests/%.c=build/tests/c/%)

.PHONY: c libraries build/ferrule.h header lint-c lint-features test-c

c: libraries $(C_EXAMPLES)

libraries: build/lib/libferrule.so build/lib/libferrule.a

# Make decides what is stale, so that `sudo make install` after `make` does not call cargo.
$(C_BUILT): $(C_LIBRARY_SOURCES)
	@mkdir -p $(@D)
	@rm -f build/.c-built-*
	$(CARGO) build --profile $(PROFILE) -p ferrule-c --lib --no-default-features --features '$(FEATURES)'
	@touch $@

build/lib/libferrule.a: $(C_BUILT) packaging/seal-archive
	@mkdir -p $(@D)
	sh packaging/seal-archive $(C_CARGO_OUT)/libferrule_c.a $@

build/lib/$(C_SONAME): $(C_BUILT)
	install -D $(C_CARGO_OUT)/libferrule_c.so $@

build/lib/libferrule.so: | build/lib/$(C_SONAME)
	ln -sf $(C_SONAME) $@

build/examples/c/%: examples/c/%.c $(wildcard examples/c/*.h) include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) -Wl,--gc-sections $(LDFLAGS) -o $@

# Unoptimised, so that leak reports and valgrind show every frame.
build/tests/c/%: bindings/c/tests/%.c $(wildcard bindings/c/tests/*.h) include/ferrule.h | build/lib/libferrule.so
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) -g $< $(C_TEST_LINK) -o $@

build/ferrule.h:
	@mkdir -p $(@D)
	$(CARGO) run --quiet -p ferrule-c --features header --bin header > $@

header: build/ferrule.h
	cmp -s $< include/ferrule.h || cp $< include/ferrule.h

lint-c: build/ferrule.h
	@diff -u include/ferrule.h $< || { echo 'include/ferrule.h is out of date: run make header'; exit 1; }
	$(CC) -std=c99 $(C_WARNINGS) -Werror -fsyntax-only -x c include/ferrule.h
	$(CXX) -std=c++11 $(C_WARNINGS) -Werror -fsyntax-only -x c++ include/ferrule.h
	$(CC) $(C_COMPILE) -Werror -fsyntax-only $(C_EXAMPLE_SOURCES) $(C_TEST_SOURCES)

lint-features:
	for features in '' tls http websocket mqtt redis; do \
		$(CARGO) clippy -p ferrule -p ferrule-c --lib --no-default-features --features "$$features" \
			-- -D warnings || exit; \
	done

test-c: c $(C_TESTS)
	bindings/c/tests/run --every-export $(C_TESTS)
	bindings/c/tests/snippets c $(CC) $(C_COMPILE) -x c
