# Programs of this tree link $(CLIENT) $(PROTOCOL) $(CLIENT_LIBS). Others get libnvvmc, which shows
# nothing but the functions of nvvmc.h.
CLIENT := $(OBJ)/libclient.a
CLIENT_LIBS := $(PROTOCOL_LIBS)
CLIENT_OBJECTS := $(call objects,$(wildcard client/lib/*.c))
LAUNCHER := $(OBJ)/liblauncher.a
LIBNVVMC := $(BUILD)/lib/libnvvmc.so.1
NVVMC := $(BUILD)/bin/nvvmc

all: $(NVVMC) $(LIBNVVMC) $(BUILD)/lib/libnvvmc.so $(BUILD)/lib/libnvvmc.a $(BUILD)/include/nvvmc.h

$(CLIENT): $(CLIENT_OBJECTS)
	$(archive)

$(LIBNVVMC): $(CLIENT_OBJECTS) $(PROTOCOL) client/lib/libnvvmc.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F),--version-script,$(filter %.map,$^) -o $@ \
		$(filter-out %.map,$^) $(CLIENT_LIBS)

$(BUILD)/lib/libnvvmc.so: $(LIBNVVMC)
	ln -sf $(<F) $@

# One object with its inner names made local, so that none can clash with a program's own.
$(OBJ)/nvvmc.o: $(CLIENT_OBJECTS) $(PROTOCOL)
	$(LD) -r -o $@ $^
	objcopy --localize-hidden $@

$(BUILD)/lib/libnvvmc.a: $(OBJ)/nvvmc.o
	@mkdir -p $(@D)
	$(archive)

$(BUILD)/include/nvvmc.h: client/nvvmc.h
	install -D -m 644 $< $@

# The library is linked in: every shared object costs the command a tenth of a hit's time.
$(NVVMC): $(call objects,$(call files_below,client/cli client/editor,*.c)) $(LAUNCHER) $(CLIENT) $(PROTOCOL)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(CLIENT_LIBS)
