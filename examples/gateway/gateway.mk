# The charging-station example. These need Debian's mosquitto and redis-server.

.PHONY: gateway gateway-faults gateway-sizing

gateway: python
	$(VENV)/bin/python examples/gateway/run.py

gateway-faults: python
	$(VENV)/bin/python examples/gateway/faults.py

gateway-sizing: python
	$(VENV)/bin/python examples/gateway/sizing.py
