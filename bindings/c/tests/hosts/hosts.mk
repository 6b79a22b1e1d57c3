# Tests whose host program is linked in a way of its own: with GLib, or without the library.

HOST_HEADERS := $(wildcard bindings/c/tests/*.h) include/ferrule.h
# As system headers, GLib's are spared our warnings.
GLIB_COMPILE := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0 2> /dev/null))
GLIB_LIBS := $(shell pkg-config --libs glib-2.0 2> /dev/null)
HOST_TESTS := build/tests/hosts/plugin $(if $(GLIB_LIBS),build/tests/hosts/glib)

.PHONY: test-hosts

build/tests/hosts/plugin: bindings/c/tests/hosts/plugin.c $(HOST_HEADERS) | build/lib/libferrule.so
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) -Werror -g $< -pthread -ldl $(LDFLAGS) -o $@

build/tests/hosts/glib: bindings/c/tests/hosts/glib.c $(HOST_HEADERS) | build/lib/libferrule.so
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(GLIB_COMPILE) -Werror -g $< $(C_TEST_LINK) $(GLIB_LIBS) -o $@

test-hosts: $(HOST_TESTS)
	bindings/c/tests/run $(HOST_TESTS)
ifeq ($(GLIB_LIBS),)
	@echo 'skipped the test in a GLib main loop: install the package libglib2.0-dev'; [ "$${CI:-}" != true ]
endif
