# `make` builds into build/, which mirrors the installed tree. Each folder's rules are in its
# build.mk; `make help` lists the targets.

VERSION := 0.2.0
BUILD ?= build
OBJ := $(BUILD)/obj

LLVM_CONFIG ?= llvm-config-22
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers
ifdef WERROR
WARNINGS += -Werror
endif
ifdef SANITIZE
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
ifdef SANITIZE_THREADS
SANITIZERS := -fsanitize=thread
endif

PROJECT_CPPFLAGS := -I. -D_GNU_SOURCE -DNVVMD_VERSION='"$(VERSION)"'
COMPILE = $(CC) -std=gnu11 $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) -fPIC -fvisibility=hidden \
	-ffunction-sections -fdata-sections -fstack-protector-strong -pthread $(SANITIZERS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZERS) $(CFLAGS) -Wl,--as-needed,--gc-sections,-z,relro $(LDFLAGS)

objects = $(patsubst %.c,$(OBJ)/%.o,$(1))
# $(call files_below,FOLDERS,PATTERN), at any depth.
files_below = $(sort $(shell find $(1) -name '$(2)'))
# Appends with q, since files in different folders may have one name.
archive = rm -f $@ && $(AR) qcs $@ $^

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: ## build the daemon, its workers, the library, the command and the drop-ins

# Names all the missing packages at once, before the compiler trips over the first.
$(OBJ)/checked:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' LLVM_CONFIG='$(LLVM_CONFIG)' .ci/setup check
	@mkdir -p $(@D) && touch $@

$(OBJ)/%.o: %.c | $(OBJ)/checked
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

clean: ## remove what was built
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 20

# Lower layers first: a link line may name only what stands before it.
include $(wildcard protocol/build.mk cache/build.mk daemon/build.mk daemon/worker/build.mk)
include $(wildcard client/build.mk client/*/build.mk tests/build.mk tests/*/build.mk)
-include $(shell find $(OBJ) -name '*.d' 2>/dev/null)
