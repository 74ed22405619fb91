# make fuzz [FUZZ='events json'] [FUZZ_SECONDS=120]      libFuzzer on each parser, from the seeds in corpus/
# An input that fails is left in $(BUILD)/fuzz/. Once it is fixed, copy it into the corpus, which `make test` replays.

FUZZ ?= $(notdir $(wildcard tests/fuzz/corpus/*))
FUZZ_SECONDS ?= 120

.PHONY: fuzz
fuzz:
	@tests/setup.sh apt clang libclang-rt-dev
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' SANITIZE=address,undefined,fuzzer-no-link \
		$(BUILD)/fuzz/fuzzer
	@set -e; for target in $(FUZZ); do \
		mkdir -p $(BUILD)/fuzz/found/$$target; echo "fuzzing $$target"; \
		FUZZ_TARGET=$$target G_SLICE=always-malloc $(BUILD)/fuzz/fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=5 \
			-rss_limit_mb=1024 -verbosity=0 -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/$$target- \
			$(BUILD)/fuzz/found/$$target tests/fuzz/corpus/$$target; \
	done

$(BUILD)/fuzzer: $(BUILD)/tests/fuzz/main.o $(BUILD)/tests/fuzz/targets.o $(LIB_OBJECTS)
	$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(ALL_LIBS)

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
