PROTOCOL := $(OBJ)/libprotocol.a
PROTOCOL_LIBS := -lcjson

$(PROTOCOL): $(call objects,$(call files_below,protocol,*.c))
	$(archive)
