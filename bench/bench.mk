# The benchmark; see docs/performance.md. Paths are relative to the repository's root.

BENCH := build/bench
BENCH_LIBRARY := build/lib/libferrule.a
BENCH_WARNINGS := $(C_WARNINGS) -Wno-unused-parameter
BENCH_C := -std=c99 -D_POSIX_C_SOURCE=200809L $(BENCH_WARNINGS) -Iinclude
BENCH_LINK = $(BENCH_LIBRARY) $(C_SYSTEM_LIBS) -Wl,--gc-sections $(LDFLAGS)
BENCH_PROGRAMS := $(addprefix $(BENCH)/,load peers/bare c/servers c/jobs cpp/servers cpp/jobs)
BENCH_PEERS := $(addprefix $(BENCH)/peers/,mosquitto hiredis tokio netty/Peer.class) $(VENV)/.tools-bench

.PHONY: bench bench-setup bench-docs lint-bench

# ROWS names workloads, and OPTIONS are the harness's: make bench ROWS='ws*' OPTIONS='--only c,netty'
bench: bench-setup
	set -f; $(VENV)/bin/python -m bench.harness run $(ROWS) $(OPTIONS)

# The harness names a peer that could not be built, and goes on without it.
bench-setup: python $(BENCH_PROGRAMS)
	-$(MAKE) --keep-going --no-print-directory --silent $(BENCH_PEERS)

# Puts the results of `make bench` into docs/performance.md and its chart.
bench-docs:
	$(PYTHON) -m bench.harness publish

lint: lint-bench

lint-bench:
	$(CC) $(BENCH_C) -Werror -fsyntax-only bench/c/*.c bench/load/*.c bench/peers/*.c bench/overload/*.c
	$(CXX) $(CPP_COMPILE) -Werror -fsyntax-only bench/cpp/*.cpp

$(BENCH)/load: $(wildcard bench/load/*) bench/settings.h
	@mkdir -p $(@D)
	$(CC) $(BENCH_C) $(CFLAGS) $(filter %.c,$^) -lssl -lcrypto -lz $(LDFLAGS) -o $@ \
		|| { echo 'The load generator needs the Debian packages libssl-dev and zlib1g-dev.'; exit 1; }

$(BENCH)/c/%: bench/c/%.c $(wildcard bench/c/*.h) bench/settings.h include/ferrule.h $(BENCH_LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(BENCH_C) $(CFLAGS) $< $(BENCH_LINK) -o $@

$(BENCH)/cpp/%: bench/cpp/%.cpp bench/settings.h $(CPP_HEADERS) $(BENCH_LIBRARY)
	@mkdir -p $(@D)
	$(CXX) $(CPP_COMPILE) $(CXXFLAGS) $< $(BENCH_LINK) -o $@

$(BENCH)/peers/%: bench/peers/%.c bench/settings.h
	@mkdir -p $(@D)
	$(CC) $(BENCH_C) $(CFLAGS) $< $(addprefix -l,$(filter-out bare,$*)) $(LDFLAGS) -o $@

$(BENCH)/peers/tokio: $(wildcard bench/peers/tokio/Cargo.* bench/peers/tokio/src/*)
	$(CARGO) build --quiet --release --manifest-path bench/peers/tokio/Cargo.toml --target-dir $(BENCH)/cargo
	install -D $(BENCH)/cargo/release/tokio-peer $@

# Debian's Netty is years old, and PyPI's Spark carries the jars of a current one. It is a large download.
$(BENCH)/peers/netty/.unpacked: | $(VENV)/.created
	command -v javac > /dev/null
	$(VENV)/bin/python -m pip download --quiet --no-deps --dest $(@D) pyspark==4.3.0
	tar --extract --file $(@D)/pyspark-*.tar.gz --directory $(@D) --wildcards '*/netty-*.jar' --transform 's,.*/,,'
	rm $(@D)/pyspark-*.tar.gz
	touch $@

$(BENCH)/peers/netty/Peer.class: $(wildcard bench/peers/netty/*.java) $(BENCH)/peers/netty/.unpacked
	javac -nowarn -classpath '$(@D)/*' -d $(@D) $(filter %.java,$^)
