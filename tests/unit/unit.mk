# What some unit tests need besides the library.
$(BUILD)/tests/unit/test_bounds: $(BUILD)/cli/bounds.o
$(BUILD)/tests/unit/test_docs: $(BUILD)/cli/status/metrics.o
$(BUILD)/tests/unit/test_corpus: $(BUILD)/tests/fuzz/targets.o
$(BUILD)/tests/unit/%.o: override CPPFLAGS += -DSOURCE_DIR='"$(CURDIR)"'
