// Machine code that calls its third argument, with junk in its frame and in the frame pointer.
#pragma once

#include <cstddef>

constexpr unsigned char kStub[] = {
    0x55,                                      // push rbp
    0x48, 0xbd, 0,    0,    0, 0, 0, 0, 0, 0,  // mov rbp, junk
    0x55, 0x55,                                // push rbp; push rbp
    0xff, 0xd2,                                // call rdx
    0x48, 0x83, 0xc4, 0x10,                    // add rsp, 16
    0x5d, 0xc3,                                // pop rbp; ret
};
constexpr size_t kJunkOffset = 3;
