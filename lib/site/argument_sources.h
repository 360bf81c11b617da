#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "site/argument_flow.h"
#include "site/effect.h"

namespace cling::site {

// Which of a function's arguments each register is computed from, at one point on one path.
class ArgumentSources {
 public:
  // An ArgumentSet, and some flags.
  using Marks = uint16_t;

  // What all paths have in common. It only ever gains marks, so their order matters little.
  struct Shared {
    // The words of the frame, by their offsets modulo its size.
    std::array<Marks, 256> words{};
    uint32_t changes = 0;
    // The arguments that are used as addresses, and so are not sizes.
    ArgumentSet pointers = 0;
  };

  ArgumentSources() = default;
  static ArgumentSources at_entry(Shared& shared);

  RegisterSet summary() const;
  // Follows an instruction that does not branch.
  void apply(const Effect& effect);
  // Whether the call that is about to be made gets anything that has a mark.
  bool passes_marks() const { return marks_of_call() != 0; }
  // `is_foreign` is for a function of another module, such as strlen: it computes no sizes.
  void apply_call(RegisterSet kept, bool is_foreign);
  // Adds the arguments of the call that is about to be made.
  void add_to(ArgumentFlow& flow) const;

 private:
  Marks marks_in(RegisterSet registers) const;
  bool has_local_result() const;
  Marks marks_of_call() const;
  // From the highest word of the frame, if the place is in this function's frame or above it.
  std::optional<int32_t> offset_of(const Place& place) const;
  Marks read_words(int32_t offset, unsigned count) const;
  void write_words(int32_t offset, unsigned count, Marks marks);
  void note_access(const Place& place);
  Marks read(const Place& place, unsigned words = 1);
  void write(const Place& place, Marks marks, unsigned words = 1);
  void take_address(const Effect& effect);

  // These have no initial values, so that a search pays only for the paths that it has.
  Shared* shared_;
  std::array<Marks, 2 * kFirstVector> registers_;
  // Since the last call.
  RegisterSet written_;
  int32_t stack_pointer_;
  // For each of kFramePointers; zero where it is no frame pointer.
  std::array<int32_t, kFramePointers.size()> frame_pointers_;
  // The local variable that each of kResultAddresses points to, where the next call may leave its
  // result; or zero.
  std::array<int32_t, kResultAddresses.size()> results_;
};

}  // namespace cling::site
