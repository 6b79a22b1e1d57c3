# The soak test; see docs/testing.md. Paths are relative to the repository's root.

.PHONY: soak lint-soak

SOAK_LOAD_SOURCES := $(wildcard soak/load/*.c)

# For a short run: make soak SOAK='--connections 4000 --pace 0.25 --rounds 1'
soak: build/soak/server build/soak/load python
	$(VENV)/bin/python -m soak build/soak/server build/soak/load $(SOAK)

build/soak/server: soak/server.c include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) $(LDFLAGS) -o $@

build/soak/load: $(SOAK_LOAD_SOURCES) soak/load/client.h
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $(SOAK_LOAD_SOURCES) $(LDFLAGS) -o $@

lint: lint-soak

lint-soak: python $(VENV)/.tools-lint
	$(CC) $(C_COMPILE) -Werror -fsyntax-only soak/server.c $(SOAK_LOAD_SOURCES)
	$(VENV)/bin/mypy --cache-dir build/soak/mypy soak
