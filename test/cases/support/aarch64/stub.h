// Machine code that calls its third argument, with junk in its frame and in the frame pointer.
#pragma once

#include <cstddef>
#include <cstdint>

constexpr uint32_t kStub[10] = {
    0xa9bf7bfd,  // stp x29, x30, [sp, #-16]!
    0x580000fd,  // ldr x29, junk
    0xa9bf77fd,  // stp x29, x29, [sp, #-16]!
    0xd63f0040,  // blr x2
    0x910043ff,  // add sp, sp, #16
    0xa8c17bfd,  // ldp x29, x30, [sp], #16
    0xd65f03c0,  // ret
};
constexpr size_t kJunkOffset = 32;
