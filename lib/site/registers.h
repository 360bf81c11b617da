// The calling convention. Each processor defines:
//
// RegisterSet        One bit for each general register, and from kFirstVector on, each vector one.
// kStackPointer
// kFramePointers     Those that compilers point into a frame, for as long as its function runs.
// kCalleeSaved
// kArgumentRegisters For each place of an ArgumentSet. The last has those past the sixth argument.
// kResult            For a pointer. kResults is for two words.
// kResultAddresses   Those that may tell a function where in memory to leave its result.
// kLinkRegister      Where a call leaves its return address, unless it pushes that.
// kPushedByCall      In bytes.
#pragma once

#include "os/platform.h"

#include CLING_FOR_PROCESSOR(site, registers.h)  // IWYU pragma: export
