# The programs that end-to-end tests run.

test-programs: $(TESTS)/find-toolkit
$(TESTS)/find-toolkit: $(OBJ)/tests/programs/find_toolkit.o $(PROTOCOL)
	@mkdir -p $(@D)
	$(link_test)

# It sees what users see: the installed header and the library's two forms.
LIBRARY_USER := $(OBJ)/tests/programs/library_user.o
test-programs: $(TESTS)/library-user $(TESTS)/library-user-static

$(TESTS)/library-user $(TESTS)/library-user-static: private LINK += \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

$(TESTS)/library-user: $(LIBRARY_USER) $(BUILD)/lib/libnvvmc.so
	@mkdir -p $(@D)
	$(LINK) -o $@ $< -L$(BUILD)/lib -lnvvmc -Wl,-rpath,'$$ORIGIN/../lib'

$(TESTS)/library-user-static: $(LIBRARY_USER) $(BUILD)/lib/libnvvmc.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CLIENT_LIBS)

test-programs: $(TESTS)/hostile-worker $(TESTS)/without-calls

$(TESTS)/hostile-worker: $(OBJ)/tests/programs/hostile_worker.o $(WORKER)
$(TESTS)/without-calls: $(OBJ)/tests/programs/without_calls.o
$(TESTS)/hostile-worker $(TESTS)/without-calls: LDLIBS += $(DRIVER_WORKER_LIBS)
$(TESTS)/hostile-worker $(TESTS)/without-calls: $(PROTOCOL)
	@mkdir -p $(@D)
	$(link_test)

# The tests build the others themselves, against the real libNVVM and an installed tree.
LINT_FLAGS += -isystem .deps/toolkit/nvvm/include -isystem client
LINT_SKIP += docs/examples/cmake/main.c
