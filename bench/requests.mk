# Requests through C, Python and asyncio. Paths are relative to the repository's root.

.PHONY: bench-requests

build/bench/requests: bench/requests.c include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) $(LDFLAGS) -o $@

bench-requests: build/examples/c/frame_ack build/bench/requests python $(VENV)/.tools-test
	$(VENV)/bin/python bench/request_costs.py build/examples/c/frame_ack build/bench/requests
