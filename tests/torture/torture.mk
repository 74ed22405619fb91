# make torture                  1,000 faults and 10M row changes, shared among the topologies
# make torture-short            about a minute, for CI
# make torture-soak             20 minutes with one sidecar process, whose memory and descriptors must stay flat
#
# SEED, FAULTS, ROWS, MINUTES   as the names say; the seed fixes the faults and their order, not the threads' timing
# TOPOLOGY                      single, sentinel, cluster, standby or group; or a glob of them
# ONLY                          a regular expression: only these kinds of fault
# SERVER                        mysql-8.0, mysql-8.4, mysql-9.6 or mariadb; a group is always of mysql-8.4
# UNSTALE                       another binary to try

TORTURE := $(BUILD)/tests/torture/torture
TORTURE_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/torture/*.c))
TORTURE_CLOCK := $(BUILD)/tests/torture/stepped_clock.so

.PHONY: torture torture-short torture-soak torture-program

torture: FAULTS ?= 1000
torture: ROWS ?= 10000000
torture-short: FAULTS ?= 40
torture-short: ROWS ?= 200000
torture-short torture-soak: TOPOLOGY ?= single
torture-soak: MINUTES ?= 20

torture torture-short torture-soak: setup
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(if $(UNSTALE),,all) torture-program
	@UNSTALE=$(abspath $(or $(UNSTALE),$(BUILD)/unstale)) $(TORTURE) $(if $(SEED),--seed $(SEED)) \
		$(if $(FAULTS),--faults $(FAULTS)) $(if $(ROWS),--rows $(ROWS)) $(if $(MINUTES),--soak $(MINUTES)) \
		$(if $(TOPOLOGY),--topology '$(TOPOLOGY)') $(if $(ONLY),--only '$(ONLY)') $(if $(SERVER),--server $(SERVER))

torture-program: $(TORTURE) $(TORTURE_CLOCK)

$(TORTURE): $(TORTURE_OBJECTS) $(call helper_objects,tests/rig)
	@echo "LD $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LIBS) -lcmocka

$(TORTURE_CLOCK): tests/torture/preload/stepped_clock.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) -D_GNU_SOURCE $(ALL_CFLAGS) -shared -fPIC -o $@ $< -ldl

# As for the scenarios: only the binary under test is worth sanitising.
$(TORTURE) $(TORTURE_OBJECTS) $(TORTURE_CLOCK): override CFLAGS = -g
$(TORTURE) $(TORTURE_OBJECTS) $(TORTURE_CLOCK): override SANITIZE =
$(TORTURE_OBJECTS): override CPPFLAGS += -DSTEPPED_CLOCK='"$(abspath $(TORTURE_CLOCK))"'

-include $(wildcard $(TORTURE_OBJECTS:.o=.d))
