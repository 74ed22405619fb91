# make test                     sets up, then builds and runs every test
# make test TESTS='ddl xa'      only tests/*/test_ddl.c and tests/*/test_xa.c
# UNSTALE=build/unstale build/tests/scenarios/test_ddl '*truncate*mariadb'      only the cases that match

UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
SIMULATION_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/simulation/test_*.c))
REDIS_SIMULATION := $(BUILD)/tests/simulation/redis/test_index_schedules
SCENARIO_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/scenarios/test_*.c))
# The other sources of a folder are helpers that its programs share.
helper_objects = $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(1)/test_%,$(wildcard $(1)/*.c)))
UNIT_HELPERS := $(call helper_objects,tests/unit)
RIG_OBJECTS := $(call helper_objects,tests/rig) $(call helper_objects,tests/scenarios)

TEST_PROGRAMS := $(SCENARIO_PROGRAMS) $(SIMULATION_PROGRAMS) $(REDIS_SIMULATION) $(UNIT_PROGRAMS)
ifdef TESTS
TEST_PROGRAMS := $(foreach name,$(TESTS),\
	$(or $(filter %/test_$(name:test_%=%),$(TEST_PROGRAMS)),$(error there is no test named $(name))))
endif

# Set-up comes first and the build is a sub-make, because the compiler's flags depend on what set-up installs.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: setup demo test test-programs

setup:
	@tests/setup.sh test

demo:
	@tests/setup.sh demo
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@UNSTALE=$(abspath $(BUILD)/unstale) tests/demo.sh

test: setup
	@$(MAKE) $(SUBMAKE_FLAGS) all test-programs
	@UNSTALE=$(abspath $(BUILD)/unstale) tests/run.sh $(TEST_PROGRAMS)

test-programs: $(TEST_PROGRAMS)

$(SIMULATION_PROGRAMS): $(call helper_objects,tests/simulation)
$(UNIT_PROGRAMS) $(SIMULATION_PROGRAMS): %: %.o $(UNIT_HELPERS) $(LIB_OBJECTS)
	@echo "LD $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LIBS) -lcmocka

# It brings its own connections and its own clock.
$(REDIS_SIMULATION): %: %.o $(call helper_objects,tests/simulation/redis) $(BUILD)/tests/simulation/scheduler.o \
		$(filter-out %/redis/link.o %/base/clock.o,$(LIB_OBJECTS))
	@echo "LD $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LIBS) -lcmocka

$(SCENARIO_PROGRAMS): %: %.o $(RIG_OBJECTS)
	@echo "LD $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LIBS) -lcmocka

# Scenarios only drive the binary under test: optimising or sanitising them would cost time and find nothing in it.
SCENARIO_FILES := $(SCENARIO_PROGRAMS) $(SCENARIO_PROGRAMS:=.o) $(RIG_OBJECTS)
$(SCENARIO_FILES): override CFLAGS = -g
$(SCENARIO_FILES): override SANITIZE =
$(RIG_OBJECTS) $(SCENARIO_PROGRAMS:=.o): override CPPFLAGS += -DSOURCE_DIR='"$(CURDIR)"'

-include $(wildcard $(foreach folder,unit simulation simulation/redis rig scenarios,$(BUILD)/tests/$(folder)/*.d))
