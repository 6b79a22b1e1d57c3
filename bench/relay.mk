# The proxy and the UDP echo examples under load. Paths are relative to the repository's root.

.PHONY: bench-relay

build/bench/relay_load: bench/relay_load.c
	@mkdir -p $(@D)
	$(CC) $(C_WARNINGS) $(CFLAGS) $< -o $@

# Each case is peers, messages in flight for each, and their size.
bench-relay: build/bench/relay_load build/examples/c/proxy build/examples/c/udp_echo
	@for case in '1 1 64' '50 1 64' '50 64 64' '1 1 1048576' '4 1 1048576'; do \
		printf 'proxy %-12s ns per message: ' "$$case"; $< tcp $$case build/examples/c/proxy || exit; done
	@for case in '1 1 64' '1 1 1400' '1 1 60000' '4 32 64' '64 1 64' '4 16 1400' '2 4 8000' '1 3 60000'; do \
		printf 'udp   %-12s ns per message: ' "$$case"; $< udp $$case build/examples/c/udp_echo || exit; done
