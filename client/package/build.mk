PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
DEB_MAINTAINER ?= nvvmd <nvvmd@localhost>

# $(call package_file,SOURCE,PLACE) copies a file of this folder into the build tree, with the version filled in.
define package_file
all: $(BUILD)/$(2)
$(BUILD)/$(2): client/package/$(1) Makefile
	@mkdir -p $$(@D)
	sed 's/@VERSION@/$(VERSION)/' $$< >$$@
endef

$(eval $(call package_file,nvvmdConfig.cmake,lib/cmake/nvvmd/nvvmdConfig.cmake))
$(eval $(call package_file,nvvmdConfigVersion.cmake,lib/cmake/nvvmd/nvvmdConfigVersion.cmake))
$(eval $(call package_file,nvvmc.pc,lib/pkgconfig/nvvmc.pc))
$(eval $(call package_file,completion.bash,share/bash-completion/completions/nvvmc))
$(eval $(call package_file,completion.bash,share/bash-completion/completions/nvvmd))
$(eval $(call package_file,completion.zsh,share/zsh/site-functions/_nvvmd))

MAN_PAGES := $(BUILD)/share/man/man1/nvvmc.1 $(BUILD)/share/man/man8/nvvmd.8
all: $(MAN_PAGES)
$(BUILD)/share/man/man1/nvvmc.1: $(NVVMC) docs/nvvmc.1
$(BUILD)/share/man/man8/nvvmd.8: $(BUILD)/bin/nvvmd docs/nvvmd.8 systemd/nvvmd.conf
$(MAN_PAGES): client/package/manual.sh
	@mkdir -p $(@D)
	client/package/manual.sh $(BUILD)/bin/$(basename $(@F)) $(VERSION) <docs/$(@F) >$@

.PHONY: install uninstall dist deb
install uninstall deb: export BUILD := $(BUILD)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export SYSCONFDIR := $(SYSCONFDIR)

install: all ## install below PREFIX (/usr/local), or stage that below DESTDIR
	@client/package/install.sh

uninstall: ## remove what install put there; a changed configuration stays
	@client/package/uninstall.sh

dist: ## pack the sources of this git checkout as build/nvvmd-VERSION.tar.gz
	@mkdir -p $(BUILD)
	git ls-files -z >$(BUILD)/dist.list
	tar --null --files-from $(BUILD)/dist.list --transform 's,^,nvvmd-$(VERSION)/,S' --owner 0 \
		--group 0 --mode go=rX --mtime @$$(git log -1 --format=%ct) -czf $(BUILD)/nvvmd-$(VERSION).tar.gz

deb: all ## make build/nvvmd_VERSION_ARCH.deb
	@client/package/deb.sh '$(VERSION)' '$(DEB_MAINTAINER)'

# The bundle is the same objects, linked once more: with LLVM's archives, and with the other
# libraries in lib/bundled. Unlike a RUNPATH, an RPATH also finds what those libraries need.
BUNDLE := $(BUILD)/nvvmd-$(VERSION)-linux-$(shell uname -m)
AS_BUNDLED := BUILD=$(BUILD)/bundled OBJ=$(OBJ) BUNDLED=1
PACK := tar --owner 0 --group 0 --mode go=rX --sort name --xz -cf
export XZ_OPT ?= -6

ifdef BUNDLED
LINK += -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/$(shell realpath -m --relative-to=$(@D) $(BUILD)/lib/bundled)'
WORKER_LIBS := $(shell $(LLVM_CONFIG) --link-static --ldflags --libs native nvptx passes irreader linker) \
	-l:libstdc++.a -lz $(filter-out $(LLVM_LIBS),$(WORKER_LIBS))
$(WORKER_PROGRAM): $(call objects,client/package/arc4random.c)
endif

.PHONY: bundle-tree bundle wheel

bundle-tree: all
	+@$(SUBMAKE) $(AS_BUNDLED) all
	@BUILD=$(BUILD)/bundled CC='$(CC)' LLVM_CONFIG='$(LLVM_CONFIG)' client/package/bundle.sh $(BUNDLE)

bundle: bundle-tree ## make build/nvvmd-VERSION-linux-ARCH.tar.xz, which needs only glibc and CUDA
	$(PACK) $(BUNDLE).tar.xz -C $(BUILD) $(notdir $(BUNDLE))

wheel: bundle-tree ## pack that and the Python package as build/nvvmd-VERSION-*.whl
	@rm -f $(BUILD)/nvvmd-*.whl
	@$(PYTHON) client/package/wheel_backend.py $(BUNDLE) $(BUILD)
