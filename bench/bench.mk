# make bench                                    catch-up, latency and idle CPU, beside the bare clients and the peers
# make bench-wide                               unusual rows, rules and servers, each beside its natural limit
# make bench-patterns                           delete_matching and scans among 2M keys, near and far
# make bench-lookups                            includes, cascades, partial images and a large tag
# make bench-app                                a shop with 2M keys, beside an ideal invalidator, a TTL and Canal
# make bench CASES=single CONTENDERS='bare off' SCALE=0.2 RUNS=5
# make bench-clean                              removes the cached loads, which take several GB
# `python3 -m bench --help` lists the cases, the contenders and the other options, which go in BENCH_FLAGS.

BENCH_PROGRAMS := $(BUILD)/bench/bare/reader $(BUILD)/bench/bare/latency
BENCH_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/unstale/bench
BENCH_RUN = python3 -m bench --build $(BUILD) --cache '$(BENCH_CACHE)' $(if $(UNSTALE),--unstale $(UNSTALE)) \
	$(if $(CASES),--cases $(CASES)) $(if $(CONTENDERS),--contenders $(CONTENDERS)) \
	$(if $(SCALE),--scale $(SCALE)) $(if $(RUNS),--runs $(RUNS)) $(BENCH_FLAGS)

.PHONY: bench bench-wide bench-patterns bench-lookups bench-app bench-setup bench-programs bench-clean

bench: bench-setup
	@$(BENCH_RUN) --suite peers

bench-wide: bench-setup
	@$(BENCH_RUN) --suite wide

bench-patterns: bench-setup
	@$(BENCH_RUN) --suite patterns

bench-lookups: bench-setup
	@$(BENCH_RUN) --suite lookups

bench-app: bench-setup
	@$(BENCH_RUN) --suite app

bench-setup: setup
	@tests/setup.sh apt python3 kcat $(if $(shell command -v javac),,default-jdk-headless)
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(if $(UNSTALE),,all) bench-programs

bench-programs: $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): %: %.o $(BUILD)/bench/bare/link.o
	@echo "LD $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LIBS)

bench-clean:
	rm -rf '$(BENCH_CACHE)'

-include $(wildcard $(BUILD)/bench/bare/*.d)
