#include "tests/ptx/thread.h"

const Opcode tensor_opcodes[] = {{0}};
