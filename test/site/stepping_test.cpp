// Holds Cling's frame rules to libunwind's own step, at every call in some large libraries.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>

#include <cstring>
#include <optional>
#include <vector>

#include "samples.h"
#include "site/code.h"
#include "site/effect_reader.h"
#include "site/frame_rule.h"
#include "site/inferred_row.h"
#include "site/libunwind.h"
#include "site/loaded.h"
#include "site/unwind_entry.h"

namespace cling::site {
namespace {

// Every word points to another of its own, so a wrong load shows and a chain of two is safe.
class FakeStack {
 public:
  FakeStack() {
    for (size_t index = 0; index < words_.size(); ++index)
      words_[index] =
          address_of(words_.data()) + (index + 4099) % words_.size() * sizeof(uintptr_t);
  }
  Frame frame() const {
    Frame frame{};
    frame.stack_pointer = address_of(&words_[1024]);
    frame.frame_pointer = address_of(&words_[2048]);
    return frame;
  }
  bool contains(uintptr_t address) const {
    return Extent::at(address_of(words_.data()), words_.size() * sizeof(uintptr_t))
        .contains(address);
  }

 private:
  std::vector<uintptr_t> words_ = std::vector<uintptr_t>(kMiB);
};

struct Caller {
  uintptr_t stack_pointer, frame_pointer, return_address;
  bool operator==(const Caller&) const = default;
};

std::optional<Caller> step_by_libunwind(Frame frame, uintptr_t return_address) {
  const uintptr_t filling = frame.stack_pointer + 64 * kKiB;
  unw_context_t context{};
  std::fill_n(context.data, kContextProgramCounter, filling);
  context.data[kContextFramePointer] = frame.frame_pointer;
  context.data[kContextStackPointer] = frame.stack_pointer;
  context.data[kContextProgramCounter] = return_address - 1;
  unw_cursor_t cursor;
  unw_init_local(&cursor, &context);
  unw_step(&cursor);
  Caller caller{};
  unw_get_reg(&cursor, UNW_REG_SP, &caller.stack_pointer);
  unw_get_reg(&cursor, kDwarfFramePointer, &caller.frame_pointer);
  unw_get_reg(&cursor, UNW_REG_IP, &caller.return_address);
  const bool has_stepped = caller.return_address != return_address - 1 &&
                           caller.return_address != 0 && caller.return_address != filling;
  return has_stepped ? std::optional(caller) : std::nullopt;
}

// The start of each function, straight from the linker's index.
std::vector<uintptr_t> functions_of(void* library) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return {};
  const auto* index =
      static_cast<const int32_t*>(find_loaded(address_of(map->l_ld)).value().unwind_index);
  std::vector<uintptr_t> starts;
  for (int32_t entry = 0; entry < index[2]; ++entry)
    starts.push_back(address_of(index) + index[3 + 2 * entry]);
  return starts;
}

size_t length_of_function(uintptr_t start) {
  uint32_t length = 0;
  std::memcpy(&length, find_unwind_entry(start).description + 12, sizeof length);
  return length;
}

struct Tally {
  size_t calls = 0;
  size_t by_frame_pointer = 0;
  // libunwind steps and Cling does not.
  size_t refused = 0;
};

void compare_at(CodeReader& code, uintptr_t return_address, Tally& tally) {
  static const FakeStack stack;
  const std::optional<Caller> expected = step_by_libunwind(stack.frame(), return_address);
  const FrameRule rule = learn_frame_rule(code, return_address);
  ++tally.calls;
  if (!rule) {
    tally.refused += expected ? 1 : 0;
    return;
  }
  tally.by_frame_pointer += rule.is_fixed() ? 0 : 1;
  Frame frame = stack.frame();
  ASSERT_TRUE(rule.step(frame, [](uintptr_t address) { return stack.contains(address); }));
  ASSERT_EQ((Caller{frame.stack_pointer, frame.frame_pointer, frame.return_address()}), expected)
      << "at " << pointer_to(return_address);
}

struct Library {
  const char* label;
  const char* path;
  size_t fewest_calls;
  bool keeps_frame_pointers = false;
};

std::ostream& operator<<(std::ostream& out, const Library& library) { return out << library.label; }

template <class Visit>
void for_each_call(CodeReader& code, const char* path, Visit visit) {
  void* library = dlopen(path, RTLD_LAZY);
  ASSERT_NE(library, nullptr) << dlerror();
  for (uintptr_t address : functions_of(library)) {
    for (const uintptr_t end = address + length_of_function(address); address < end;) {
      const std::optional<Effect> effect = effect_at(code, address);
      if (!effect) break;
      address += effect->length;
      if (effect->kind == Effect::Kind::kCall) visit(address);
      if (testing::Test::HasFatalFailure()) return;
    }
  }
}

// A frame of fixed size that also keeps a frame pointer has two true rules.
bool is_same_step(FrameRule inferred, FrameRule listed) {
  return inferred == listed ||
         (listed.is_by_frame_pointer() && inferred.is_fixed() && inferred.save() == listed.save());
}

// C++ is left out: its clean-up code ends in calls that never return, and is never part of a chain.
TEST(Stepping, CodeAloneGivesTheRulesOfTheTables) {
  CodeReader code;
  for (const char* library : {"libc.so.6", kLibraryInC}) {
    size_t right = 0;
    size_t wrong = 0;
    size_t refused = 0;
    for_each_call(code, library, [&](uintptr_t return_address) {
      const FrameRule listed = learn_frame_rule(code, return_address);
      const std::optional<UnwindRow> row = infer_row(code, return_address, true);
      const FrameRule inferred = row ? rule_of_row(*row) : FrameRule();
      if (listed) ++(!inferred ? refused : is_same_step(inferred, listed) ? right : wrong);
    });
    std::printf("%s: %zu right, %zu wrong, %zu refused\n", library, right, wrong, refused);
    EXPECT_GE(right, 3 * refused);
    EXPECT_LT(wrong, right / 1000);
  }
}

class Libraries : public testing::TestWithParam<Library> {};

TEST_P(Libraries, SteppingAgreesWithLibunwindAtEveryCall) {
  Tally tally;
  CodeReader code;
  for_each_call(code, GetParam().path, [&](uintptr_t call) { compare_at(code, call, tally); });
  std::printf("%zu calls, %zu by frame pointer, %zu refused\n", tally.calls, tally.by_frame_pointer,
              tally.refused);
  EXPECT_GE(tally.calls, GetParam().fewest_calls);
  EXPECT_EQ(tally.by_frame_pointer > tally.calls / 2, GetParam().keeps_frame_pointers);
  // Rarely, a function loads the stack pointer on both sides of a call without switching stacks.
  EXPECT_LE(tally.refused, tally.calls / 50'000);
}

INSTANTIATE_TEST_SUITE_P(Debian, Libraries,
                         testing::Values(Library{"libc", "libc.so.6", 10'000},
                                         Library{"libstdcxx", "libstdc++.so.6", 10'000},
                                         Library{"z3", "libz3.so.4", 200'000},
                                         Library{"llvm", "libLLVM.so.19.1", 500'000},
                                         Library{"java",
                                                 "/usr/lib/jvm/default-java/lib/server/libjvm.so",
                                                 100'000, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace cling::site
