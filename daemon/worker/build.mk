# The programs link one archive and take from it what their main() reaches, so only the first has
# LLVM in it.

WORKER_MAINS := daemon/worker/main.c daemon/worker/driver/main.c daemon/worker/action/main.c
WORKER_SOURCES := $(filter-out daemon/worker/context/%,$(call files_below,daemon/worker,*.c))
WORKER := $(OBJ)/libworker.a
LLVM_CPPFLAGS := -isystem $(shell $(LLVM_CONFIG) --includedir 2>/dev/null)
LLVM_LIBS := $(shell $(LLVM_CONFIG) --ldflags --libs 2>/dev/null)
DRIVER_WORKER_LIBS := $(PROTOCOL_LIBS) -lelf -liberty -lseccomp -lxxhash -lzstd -ldl
# libNVVM and LLVM live on small blocks, and run faster on this malloc. ASan brings its own.
ALLOCATOR := $(if $(SANITIZE),,-lmimalloc)
WORKER_LIBS := $(LLVM_LIBS) $(DRIVER_WORKER_LIBS) -lcrypto -lm
WORKER_PROGRAM := $(BUILD)/libexec/nvvmd/nvvmd-worker
DRIVER_WORKER_PROGRAM := $(BUILD)/libexec/nvvmd/nvvmd-driver
ACTION_PROGRAM := $(BUILD)/libexec/nvvmd/nvvmd-action
CONTEXT_LIBRARY := $(BUILD)/libexec/nvvmd/libnvvmd-context.so

all: $(WORKER_PROGRAM) $(ACTION_PROGRAM) $(DRIVER_WORKER_PROGRAM) $(CONTEXT_LIBRARY)

# A rewrite is millions of calls to LLVM's accessors, each of a few instructions.
$(OBJ)/daemon/worker/%.o: PROJECT_CPPFLAGS += $(LLVM_CPPFLAGS) -fno-plt

$(WORKER): $(call objects,$(filter-out $(WORKER_MAINS),$(WORKER_SOURCES)))
	$(archive)

# The source that decides what a job gives. Its digest is part of every key.
IDENTITY_SOURCES := $(call files_below,daemon/worker protocol,*.[ch])
LINT_FLAGS += -DSOURCE_DIGEST='"0"'
$(OBJ)/daemon/worker/main.o: $(IDENTITY_SOURCES)
$(OBJ)/daemon/worker/main.o: PROJECT_CPPFLAGS += \
	-DSOURCE_DIGEST='"$(shell sha256sum $(IDENTITY_SOURCES) | sha256sum | cut -c1-64)"'

$(WORKER_PROGRAM): $(OBJ)/daemon/worker/main.o $(WORKER) $(PROTOCOL)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(ALLOCATOR) $(WORKER_LIBS)

$(DRIVER_WORKER_PROGRAM): $(OBJ)/daemon/worker/driver/main.o
$(ACTION_PROGRAM): $(OBJ)/daemon/worker/action/main.o
$(DRIVER_WORKER_PROGRAM) $(ACTION_PROGRAM): $(WORKER) $(PROTOCOL)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(WORKER) $(PROTOCOL) $(DRIVER_WORKER_LIBS)

# NVIDIA's programs load it, and have no sanitizer's runtime.
$(CONTEXT_LIBRARY): SANITIZERS :=
$(CONTEXT_LIBRARY): $(call objects,daemon/worker/context/context.c)
	@mkdir -p $(@D)
	$(LINK) -shared -o $@ $^ -ldl
