// What the private copy of libunwind calls in place of the libc functions that are unsafe inside
// malloc. cmake/Unwinder.cmake makes the substitution.

#include <link.h>

#include <array>
#include <bit>

#include "site/unwind_entry.h"

namespace {

// What libunwind passes to dl_iterate_phdr.
struct Question {
  const void* address_space;
  const void* sections;
  uintptr_t address;
};

constexpr uint8_t kEightBytes = 0x04;

// An .eh_frame_hdr with one row, and whole addresses.
struct [[gnu::packed]] Answer {
  std::array<uint8_t, 4> format{1, kEightBytes, kEightBytes, kEightBytes};
  const uint32_t* section;
  uint64_t row_count = 1;
  uintptr_t function;
  const uint8_t* entry;
};

// libunwind reads it after the call has returned.
constinit thread_local std::array<std::byte, sizeof(Answer)> last_answer{};

}  // namespace

// libunwind would call what it keeps in the first. These replace its own writable variables.
#define CLING_IN_FIND_UNWIND_SECTIONS \
  "_ZZN9libunwind17LocalAddressSpace18findUnwindSectionsEmRNS_18UnwindInfoSectionsEE"
extern const uintptr_t kNoFindObject asm(CLING_IN_FIND_UNWIND_SECTIONS "12dlFindObject") = 0;
extern const bool kHasLookedForIt asm(CLING_IN_FIND_UNWIND_SECTIONS "19dlFindObjectChecked") = true;

extern "C" {

// It is told of a module that has just the function in question, since we have found that already.
int cling_unwinder_dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*), void* question) {
  using namespace cling;
  static constexpr uint32_t kEmptySection = 0;
  const site::UnwindEntry found =
      site::find_unwind_entry(static_cast<Question*>(question)->address);
  if (found.description == nullptr) return 0;
  last_answer = std::bit_cast<decltype(last_answer)>(Answer{
      .section = &kEmptySection, .function = found.function.begin, .entry = found.description});
  const std::array<ElfW(Phdr), 2> segments{{
      {PT_LOAD, 0, 0, found.function.begin, 0, 0, found.function.size(), 0},
      {PT_GNU_EH_FRAME, 0, 0, address_of(&last_answer), 0, 0, sizeof last_answer, 0},
  }};
  dl_phdr_info module{};
  module.dlpi_phdr = segments.data();
  module.dlpi_phnum = segments.size();
  return visit(&module, offsetof(dl_phdr_info, dlpi_adds), question);
}

// dlsym erases a pending dlerror, and libunwind uses it only to look for _dl_find_object. A
// program's own getenv may allocate, and only turns on logging. The read-write lock guards a cache
// of registered frames, which stays empty in this copy.
uintptr_t cling_unwinder_nothing() { return 0; }
}
