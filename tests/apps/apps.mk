# make test-apps                      runs real applications on the files in examples/
# make test-apps APPS='spring'        only tests/apps/test_spring.c

APP_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/apps/test_*.c))
APP_HELPERS := $(call helper_objects,tests/apps)
CHOSEN_APP_PROGRAMS := $(if $(APPS),$(APPS:%=$(BUILD)/tests/apps/test_%),$(APP_PROGRAMS))

.PHONY: test-apps

test-apps:
	@tests/setup.sh apps
	@$(MAKE) $(SUBMAKE_FLAGS) all $(CHOSEN_APP_PROGRAMS)
	@UNSTALE=$(abspath $(BUILD)/unstale) tests/run.sh $(CHOSEN_APP_PROGRAMS)

$(APP_PROGRAMS): %: %.o $(APP_HELPERS) $(call helper_objects,tests/rig)
	@echo "LD $@"
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LIBS) -lcmocka

# As for the scenarios: only the binary under test is worth optimising or sanitising.
$(APP_PROGRAMS) $(APP_PROGRAMS:=.o) $(APP_HELPERS): override CFLAGS = -g
$(APP_PROGRAMS) $(APP_PROGRAMS:=.o) $(APP_HELPERS): override SANITIZE =

-include $(wildcard $(BUILD)/tests/apps/*.d)
