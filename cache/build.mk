CACHE := $(OBJ)/libcache.a
CACHE_LIBS := -lxxhash -lzstd -lssl -lcrypto -lhiredis -linih

$(CACHE): $(call objects,$(call files_below,cache,*.c))
	$(archive)
