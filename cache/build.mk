CACHE := $(OBJ)/libcache.a
CACHE_LIBS := -lxxhash -lzstd -lcrypto -lhiredis

$(CACHE): $(call objects,$(call files_below,cache,*.c))
	$(archive)
