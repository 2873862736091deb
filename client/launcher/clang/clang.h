#pragma once

#include "client/launcher/effects.h"

CompilerDriver clang_drive;
