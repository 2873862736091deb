TRACER := $(BUILD)/libexec/nvvmd/libnvvmd-trace.so

all: $(TRACER)

$(LAUNCHER): $(call objects,$(filter-out %/tracer.c,$(call files_below,client/launcher,*.c)))
	$(archive)

# The user's compilers load it, and have no sanitizer's runtime.
$(TRACER): SANITIZERS :=
$(TRACER): $(call objects,client/launcher/tracer/tracer.c)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,now -o $@ $^ -ldl
