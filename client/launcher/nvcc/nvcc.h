#pragma once

#include "client/launcher/effects.h"

CompilerDriver nvcc_drive;
