# What each cmocka program links besides the protocol layer.

CACHE_TESTS := $(filter $(TESTS)/test_cache_%,$(UNIT_TESTS))

$(CACHE_TESTS): $(OBJ)/tests/unit/cache_support.o $(CACHE)
$(CACHE_TESTS): LDLIBS += $(CACHE_LIBS)
$(TESTS)/test_cache_faults: LDLIBS += \
	$(foreach name,malloc calloc realloc reallocarray read write rename,-Wl,--wrap=$(name))

$(TESTS)/test_library: $(CLIENT)
$(TESTS)/test_response_file: $(call objects,client/lib/response_file.c)
$(TESTS)/test_queue: $(call objects,daemon/engine/queue.c daemon/engine/counters.c)

ENGINE_TESTS := $(TESTS)/test_engine $(TESTS)/test_plan

$(ENGINE_TESTS): $(OBJ)/tests/unit/engine_support.o $(OBJ)/tests/unit/cache_support.o $(DAEMON) $(CACHE)
$(ENGINE_TESTS): LDLIBS += $(DAEMON_LIBS)

$(TESTS)/test_occupancy: $(call objects,daemon/worker/formats/occupancy.c)
$(OBJ)/tests/unit/test_occupancy.o: PROJECT_CPPFLAGS += -isystem .deps/toolkit/include
