DAEMON := $(OBJ)/libdaemon.a
REAPI := $(OBJ)/daemon/executor/farm/reapi.pb-c
DAEMON_LIBS = -luv -lnghttp2 -lprotobuf-c -linih -lsystemd $(CACHE_LIBS) $(PROTOCOL_LIBS)

all: $(BUILD)/bin/nvvmd

$(DAEMON): $(call objects,$(filter-out daemon/main.c daemon/worker/%,$(call files_below,daemon,*.c))) $(REAPI).o
	$(archive)

$(BUILD)/bin/nvvmd: $(OBJ)/daemon/main.o $(DAEMON) $(CACHE) $(PROTOCOL)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(DAEMON_LIBS)

$(REAPI).c $(REAPI).h &: daemon/executor/farm/reapi.proto | $(OBJ)/checked
	protoc-c --c_out=$(OBJ) $<

FARM_OBJECTS := $(call objects,$(wildcard daemon/executor/farm/*.c))
$(FARM_OBJECTS) $(REAPI).o: PROJECT_CPPFLAGS += -isystem $(OBJ)
$(FARM_OBJECTS): $(REAPI).h
LINT_FLAGS += -isystem $(BUILD)-lint/obj

$(REAPI).o: $(REAPI).c
	$(COMPILE) -c -o $@ $<
