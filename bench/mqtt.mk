# The MQTT client through C and Python. Paths are relative to the repository's root.

.PHONY: bench-mqtt

build/bench/mqtt_client: bench/mqtt_client.c include/ferrule.h build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) $(LDFLAGS) -o $@

bench-mqtt: build/bench/mqtt_client python
	$(VENV)/bin/python bench/mqtt_costs.py build/bench/mqtt_client '$(VENV)/bin/python bench/mqtt_client.py'
