// Clang moves what several functions have in common into one, at -Oz. They are still several sites.

#include <array>

#include "../allocate.h"

extern "C" {
[[gnu::noinline]] void* allocate_for_outlined(size_t size) {
  return cling::site::site_of_call(CLING_CALLER(), size);
}
// Each leaves its object in memory.
void calls_outlined_1(void** result);
void calls_outlined_2(void** result);
}
asm(R"(
  .pushsection .text
  .balign 4
  without_frame: .cfi_startproc; b allocate_for_outlined; .cfi_endproc

  outlined: .cfi_startproc; .cfi_def_cfa_offset 16; .cfi_offset x30, -16
  str x30, [sp, #-16]!; mov x19, x0; mov w0, #48; bl without_frame
  str x0, [x19]; mov x0, #0; ldr x30, [sp], #16; ret; .cfi_endproc

  .irp name, calls_outlined_1, calls_outlined_2
    .globl \name
    \name: .cfi_startproc
    stp x30, x19, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; .cfi_offset x19, -8
    bl outlined; ldp x30, x19, [sp], #16; ret; .cfi_endproc
  .endr
  .popsection
)");

namespace cling::site {
namespace {

TEST(Sites, CallersOfAnOutlinedCallStayApartThoughItsSizeIsConstant) {
  static void (*volatile function)(void**);
  std::array<void*, 2> results{};
  for (void*& result : results) {
    function = &result == results.data() ? calls_outlined_1 : calls_outlined_2;
    function(&result);
    EXPECT_EQ(identity_of(result).kind, SiteIdentity::Kind::kChain);
  }
  EXPECT_NE(results[0], results[1]);
}

}  // namespace
}  // namespace cling::site
