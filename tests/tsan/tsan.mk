# make tsan [TESTS=...]      the scenarios, against a build with ThreadSanitizer

TSAN_WRAPPED := g_mutex_lock g_mutex_unlock g_cond_wait g_cond_wait_until g_atomic_rc_box_release_full

.PHONY: tsan
tsan: setup
	@tests/setup.sh apt clang libclang-rt-dev
	@$(MAKE) $(SUBMAKE_FLAGS) test-programs
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(BUILD)/tsan CC=clang CFLAGS='-O1 -g' SANITIZE=thread $(BUILD)/tsan/unstale-tsan
	@G_SLICE=always-malloc TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1 \
		UNSTALE=$(abspath $(BUILD)/tsan/unstale-tsan) tests/run.sh $(filter $(SCENARIO_PROGRAMS),$(TEST_PROGRAMS))

$(BUILD)/unstale-tsan: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/tsan/*.c)) $(CLI_OBJECTS) $(LIB_OBJECTS)
	$(CC) $(ALL_CFLAGS) $(TSAN_WRAPPED:%=-Wl,--wrap=%) $(LDFLAGS) -o $@ $^ $(ALL_LIBS)
