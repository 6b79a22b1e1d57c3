# Checks that one loop stays fair and loses nothing under overload. Paths are relative to the repository's root.

.PHONY: overload

# PARTS is any of subscribers, flood, tenant, workers, rates and shutdown. The default is all of them.
overload: build/bench/overload_server build/bench/overload_load
	$(PYTHON) bench/overload/check.py $^ $(PARTS)

build/bench/overload_server: bench/overload/server.c include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) $(LDFLAGS) -o $@

build/bench/overload_load: bench/overload/load.c
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< $(LDFLAGS) -o $@
