# The C library, its header, examples and tests. Paths are relative to the repository's root.

PROFILE ?= release
CARGO ?= cargo
CFLAGS ?= -O2 -g

C_CARGO_OUT := $(or $(CARGO_TARGET_DIR),target)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
C_SONAME := libferrule.so.$(shell sed -n 's/^version = "\([0-9]*\)\..*/\1/p' Cargo.toml)
C_WARNINGS := -Wall -Wextra -Wpedantic
C_COMPILE := -std=c99 -D_POSIX_C_SOURCE=200809L $(C_WARNINGS) -Iinclude
C_SYSTEM_LIBS := -pthread -ldl -lm

C_EXAMPLE_SOURCES := $(wildcard examples/c/*.c)
C_EXAMPLES := $(C_EXAMPLE_SOURCES:examples/c/%.c=build/examples/c/%)
C_TEST_SOURCES := $(wildcard bindings/c/tests/*.c)
C_TESTS := $(C_TEST_SOURCES:bindings/c/tests/%.c=build/tests/c/%)

.PHONY: c c-cargo build/ferrule.h header lint-c test-c

c: build/lib/libferrule.so build/lib/libferrule.a $(C_EXAMPLES)

c-cargo:
	$(CARGO) build --profile $(PROFILE) -p ferrule-c --lib

# Cargo knows what is stale. Copying only a changed library keeps make from linking everything again.
build/lib/libferrule.a: c-cargo
	@mkdir -p $(@D)
	@cmp -s $(C_CARGO_OUT)/libferrule_c.a $@ || install -m 644 $(C_CARGO_OUT)/libferrule_c.a $@

build/lib/$(C_SONAME): c-cargo
	@mkdir -p $(@D)
	@cmp -s $(C_CARGO_OUT)/libferrule_c.so $@ || install $(C_CARGO_OUT)/libferrule_c.so $@

build/lib/libferrule.so: | build/lib/$(C_SONAME)
	ln -sf $(C_SONAME) $@

build/examples/c/%: examples/c/%.c $(wildcard examples/c/*.h) include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) -Wl,--gc-sections $(LDFLAGS) -o $@

# Unoptimised, so that leak reports and valgrind show every frame.
build/tests/c/%: bindings/c/tests/%.c $(wildcard bindings/c/tests/*.h) include/ferrule.h | build/lib/libferrule.so
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) -g $< -Lbuild/lib -lferrule -pthread '-Wl,-rpath,$$ORIGIN/../../lib' $(LDFLAGS) -o $@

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
	awk '/^```/ { code = $$0 == "```c"; next } code' docs/c.md | \
		$(CC) $(C_COMPILE) -Wno-unused-parameter -Werror -fsyntax-only -x c -

test-c: c $(C_TESTS)
	bindings/c/tests/run $(C_TESTS)
