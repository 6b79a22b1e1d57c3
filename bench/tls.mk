# Frames, idle memory and a handshake storm over TLS. The load generator needs libssl-dev.

TLS_BENCH_ARGUMENTS := 0 engine/tests/data/tls/server.pem engine/tests/data/tls/server-key.pem

.PHONY: bench-tls

build/bench/tls_load: bench/tls_load.c
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) $(CFLAGS) $< -lssl -lcrypto -o $@

bench-tls: build/bench/tls_load build/examples/c/tls_frame_ack python
	$(VENV)/bin/python bench/tls_measure.py build/examples/c/tls_frame_ack $(TLS_BENCH_ARGUMENTS)
	$(VENV)/bin/python bench/tls_measure.py $(VENV)/bin/python examples/python/tls_frame_ack.py $(TLS_BENCH_ARGUMENTS)
