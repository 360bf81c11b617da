// A stack frame in the middle of a call, and how to get from it to its caller's. Each processor
// defines:
//
// Frame          Its `stack_pointer` once the call has returned, the word below which can be read;
//                whatever the `frame_pointer` register holds during the call; and return_address(),
//                without any signature.
// CLING_CALLER() The frame that called this function. It stays valid until that call returns, tail
//                calls included. CLING_CALLER_AGAIN() is the same, for a slow path.
// FrameRule      How to step out of the frames that have one return address. Zero means that there
//                is no way. A rule can be wrong about the stack, as when a program has switched
//                stacks by hand. So a step checks each address before it reads, and never writes.
//
// A frame record is a saved frame pointer with a return address above it.
#pragma once

#include "os/platform.h"

#include CLING_FOR_PROCESSOR(site, frame.h)  // IWYU pragma: export
