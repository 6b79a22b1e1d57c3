# Ferrule in asyncio beside uvloop's streams. Paths are relative to the repository's root.

.PHONY: bench-asyncio

# uvloop is among the test tools.
bench-asyncio: c python $(VENV)/.tools-test
	$(VENV)/bin/python bench/asyncio_server.py
	$(VENV)/bin/python bench/asyncio_client.py build/examples/c/frame_ack
