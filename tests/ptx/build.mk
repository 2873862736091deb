# The PTX executor. Python loads it, so it is built without the sanitizers in every build.

EXECUTOR_SOURCES := $(wildcard tests/ptx/*.c) $(addprefix protocol/base/,arena.c bytes.c io.c)
EXECUTOR_OBJECTS := $(patsubst %.c,$(OBJ)/unsanitized/%.o,$(EXECUTOR_SOURCES))

test-programs: $(TESTS)/libptx.so $(TESTS)/libptx.a

$(TESTS)/libptx.so $(OBJ)/unsanitized/%.o: private SANITIZERS :=

$(OBJ)/unsanitized/%.o: %.c | $(OBJ)/checked
	@mkdir -p $(@D)
	$(COMPILE) -ffp-contract=off -fno-semantic-interposition -MMD -MP -c -o $@ $<

# For the stand-in driver.
$(TESTS)/libptx.a: $(EXECUTOR_OBJECTS)
	@mkdir -p $(@D)
	$(archive)

$(TESTS)/libptx.so: $(EXECUTOR_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,defs -o $@ $^ -lm
