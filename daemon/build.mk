DAEMON := $(OBJ)/libdaemon.a
DAEMON_LIBS = -luv -linih -lsystemd $(CACHE_LIBS) $(PROTOCOL_LIBS)

all: $(BUILD)/bin/nvvmd

$(DAEMON): $(call objects,$(filter-out daemon/main.c daemon/worker/%,$(call files_below,daemon,*.c)))
	$(archive)

$(BUILD)/bin/nvvmd: $(OBJ)/daemon/main.o $(DAEMON) $(CACHE) $(PROTOCOL)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(DAEMON_LIBS)
