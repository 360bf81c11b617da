#include "api/marker.h"

#include <algorithm>
#include <atomic>

#include "api/marker_format.h"
#include "os/platform.h"

extern "C" {
[[gnu::used, gnu::visibility("hidden")]] constinit cling::Marker cling_marker{};
}

// The linker fills the distance in, so the note needs no relocation and stays read-only.
// clang-format off
#define CLING_NOTE(type, variable)                 \
  asm(".pushsection .note.cling, \"a\", @note\n"   \
      ".balign 4\n"                                \
      ".long 2f - 1f, 4, " CLING_QUOTE(type) "\n"  \
      "1: .asciz \"" CLING_NOTE_NAME "\"\n"        \
      "2: .balign 4\n"                             \
      ".long " #variable " - .\n"                  \
      ".popsection")
// clang-format on

CLING_NOTE(CLING_NOTE_TYPE, cling_marker);
CLING_NOTE(CLING_LAYOUT_NOTE_TYPE, cling_layout);

namespace cling {

void publish_marker(std::string_view mode) {
  std::copy_n(mode.begin(), std::min(mode.size(), cling_marker.mode.size()),
              cling_marker.mode.begin());
  std::atomic_ref(cling_marker.own_address).store(reinterpret_cast<uintptr_t>(&cling_marker));
}

}  // namespace cling
