// Ends start-up. The build links this file last, so that its part of the section comes last too.

#include "os/processor.h"
#include "os/sealed.h"
#include "support/health.h"

// The section takes this alignment for its start as well, and so has its pages to itself.
// clang-format off
asm(".pushsection cling_sealed, \"aw\", @progbits\n"
    ".balign " CLING_QUOTE_VALUE(CLING_LARGEST_PAGE_SIZE) "\n"
    ".globl cling_sealed_end\n"
    ".hidden cling_sealed_end\n"
    "cling_sealed_end:\n"
    ".popsection");
// clang-format on

// The unwinder calls what this holds, for the frames of api/new_failure.cpp. Compilers make a weak
// one that stays writable.
asm(".pushsection .data.rel.ro, \"aw\", @progbits\n"
    ".balign 8\n"
    ".weak __gxx_personality_v0\n"
    ".globl DW.ref.__gxx_personality_v0\n"
    ".hidden DW.ref.__gxx_personality_v0\n"
    "DW.ref.__gxx_personality_v0: .quad __gxx_personality_v0\n"
    ".popsection");

extern "C" {
[[gnu::visibility("hidden")]] extern const char __start_cling_sealed[];  // NOLINT
[[gnu::visibility("hidden")]] extern const char cling_sealed_end[];
}

namespace cling {
namespace {

// The library's other constructors have priority 101 or 102.
[[gnu::constructor(103)]] void end_start_up() {
  const bool is_sealed = os::seal({address_of(__start_cling_sealed), address_of(cling_sealed_end)});
  // The block map's root may have been refused already.
  if (health.is_sealed != Health::Answer::kNo) health.is_sealed = Health::answer(is_sealed);
}

}  // namespace
}  // namespace cling
