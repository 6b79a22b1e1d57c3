# Broadcasts, idle timers and files. Paths are relative to the repository's root.

.PHONY: bench-groups

build/bench/groups_server: bench/groups_server.c include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) $(LDFLAGS) -o $@

bench-groups: build/bench/groups_server
	for subject in broadcast idle file; do $(PYTHON) bench/groups.py $$subject ferrule=$< || exit; done
