// What an exported allocation function hands to the pipeline of allocation.h.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "guard/tracked.h"
#include "heap/size_class.h"
#include "site/routes.h"
#include "site/sites.h"

namespace cling {

using guard::Family;

// When the object must come from the process's malloc instead, because its free may get it.
enum class Bypass : uint8_t {
  kNever,
  kUnlessProcessMalloc,
  // The same, and also where another malloc in front of ours expects to see the call.
  kUnlessFirstMalloc,
  // For the functions of jemalloc and tcmalloc, on which a program may have built its malloc.
  kIfUnused,
};

enum class OnFailure : uint8_t {
  kReturnNull,
  // These try again for as long as the new-handler returns.
  kThrow,
  kCallHandler,
  // As kCallHandler after tc_set_new_mode(1), and otherwise as kReturnNull.
  kFollowNewMode,
};

// Which function the program has called.
enum class Entry : uint8_t {
  kMalloc,
  // What a compiler has put in the place of malloc.
  kCompiledMalloc,
  kNew,
  kNewArray,
  // What a compiler has put in the place of a form of operator new, for an object or an array.
  kCompiledNew,
  // Those of cling.h, on which a class may build its operator new.
  kOwn,
  // Those of jemalloc and tcmalloc.
  kExtension,
};

// The default is malloc's. With a third byte, GCC would keep an order on the stack.
struct Policy {
  constexpr Bypass bypass() const {
    if (entry == Entry::kMalloc) return Bypass::kNever;
    if (entry == Entry::kExtension) return Bypass::kIfUnused;
    return entry == Entry::kCompiledMalloc || entry == Entry::kOwn ? Bypass::kUnlessProcessMalloc
                                                                   : Bypass::kUnlessFirstMalloc;
  }
  constexpr Family family() const {
    if (entry == Entry::kMalloc || entry == Entry::kCompiledMalloc) return Family::kMalloc;
    if (entry == Entry::kNew) return Family::kNew;
    return entry == Entry::kNewArray ? Family::kNewArray : Family::kAny;
  }

  Entry entry = Entry::kMalloc;
  OnFailure on_failure = OnFailure::kReturnNull;
};

inline constexpr Policy kAsNew{Entry::kNew, OnFailure::kThrow};
inline constexpr Policy kAsNewArray{Entry::kNewArray, OnFailure::kThrow};
inline constexpr Policy kAsOwn{Entry::kOwn};

// Two words, of which the second is a constant in most functions.
struct Order {
  static constexpr uint8_t kLeastShift = std::countr_zero(heap::kMinimumAlignment);

  constexpr Order zeroed() const { return {size, argument, policy, true, alignment_shift}; }
  // Rounds the alignment up to a power of two.
  constexpr Order aligned(size_t alignment) const {
    Order order = *this;
    if (alignment > heap::kMinimumAlignment) [[unlikely]]
      order.alignment_shift =
          static_cast<uint8_t>(std::min<int>(std::bit_width(alignment - 1), 63));
    return order;
  }
  constexpr size_t alignment() const { return size_t{1} << alignment_shift; }
  constexpr bool is_aligned() const { return alignment_shift != kLeastShift; }

  size_t size = 0;
  SizeArgument argument = SizeArgument::kFirst;
  Policy policy = {};
  bool is_zeroed = false;
  uint8_t alignment_shift = kLeastShift;
};

// Where the site comes from: it is given, or it is the chain of calls, perhaps under a name. One
// word, so that compiled code can keep it in a pool ID.
class SiteSource {
 public:
  constexpr explicit SiteSource(uint64_t bits) : bits_(bits) {}

  static constexpr SiteSource chain(site::Prefix name = site::kEmptyPrefix) {
    return SiteSource(site::route_key(name, 0));
  }
  // The site is in the low half. The high one has its first size if that takes a slot, and
  // otherwise a size that takes none: the bin of a first size must never have smaller slots.
  static SiteSource given(Site site) {
    const size_t size = site::sites[site].first_size;
    return SiteSource((size <= heap::kLargestSlot ? size : UINT32_MAX) << 32 | site.id());
  }

  constexpr uint64_t bits() const { return bits_; }
  constexpr bool is_given() const { return static_cast<uint32_t>(bits_) != 0; }
  // For a site that is given.
  constexpr site::Destination destination(size_t size) const {
    return {Site(static_cast<uint32_t>(bits_)), size == bits_ >> 32};
  }
  // For a chain.
  constexpr site::Prefix prefix() const {
    return static_cast<site::Prefix>(bits_ >> os::kAddressBits);
  }
  uint64_t first_key(Frame caller) const { return bits_ | caller.return_address(); }

 private:
  uint64_t bits_;
};

inline constexpr SiteSource kCaller = SiteSource::chain();

}  // namespace cling
