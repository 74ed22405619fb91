# `make` only builds. The other targets live beside what they drive:
# tests/tests.mk (setup, demo, test), tests/*/*.mk (torture, fuzz, tsan), bench/bench.mk and systemd/install.mk.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g -flto=auto
PKG_CONFIG ?= pkg-config
# For example: make BUILD=build/asan SANITIZE=address,undefined
SANITIZE ?=
# Set to -Werror in CI; a newer compiler's warning must not stop a user's build.
WERROR ?=

# Whichever client library is installed. Set both to use another one.
MYSQL_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags mysqlclient 2>/dev/null || $(PKG_CONFIG) --cflags libmariadb)
MYSQL_LIBS ?= $(shell $(PKG_CONFIG) --libs mysqlclient 2>/dev/null || $(PKG_CONFIG) --libs libmariadb)

PACKAGES := glib-2.0 hiredis libevent libevent_openssl openssl rdkafka yaml-0.1 jansson libzstd zlib libsystemd
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition \
	-Wformat=2 -Wvla -Wwrite-strings -Wundef -Wpointer-arith
SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

# Expanded late, so that `make setup` works before the libraries are there.
ALL_CPPFLAGS = -I. -D_GNU_SOURCE -DUNSTALE_VERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)) $(MYSQL_CFLAGS)) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) $(WERROR) $(SANITIZE_FLAGS) $(CFLAGS)
ALL_LIBS = -Wl,--as-needed $(MYSQL_LIBS) $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -ldeflate -lm $(LDLIBS)

LIB_SOURCES := $(sort $(shell find base config cdc invalidator retry -name '*.c'))
CLI_SOURCES := $(sort $(shell find cli -name '*.c'))
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/%.o)
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean print-cppflags
.DELETE_ON_ERROR:

all: $(BUILD)/unstale

$(BUILD)/unstale: $(CLI_OBJECTS) $(LIB_OBJECTS)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/cli/status/http.o: cli/status/page.html
$(BUILD)/cli/init/presets.o: $(wildcard examples/*.yaml)

# For the linter.
print-cppflags:
	$(info $(ALL_CPPFLAGS))

clean:
	rm -rf $(BUILD)

-include $(LIB_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
-include tests/tests.mk $(wildcard tests/*/*.mk) bench/bench.mk systemd/install.mk
