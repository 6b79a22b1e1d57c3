# Servers whose handler runs on a worker pool. Paths are relative to the repository's root.

.PHONY: bench-offload

bench-offload: build/bench/offload_frame_ack python

build/bench/offload_frame_ack: bench/offload/frame_ack.c include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) -Wl,--gc-sections $(LDFLAGS) -o $@
