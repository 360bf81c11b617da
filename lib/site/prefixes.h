#pragma once

#include "site/routes.h"
#include "support/growing_array.h"

namespace cling::site {

// Hands out prefixes, and knows the chain that each stands for. Needs the site lock.
class Prefixes {
 public:
  // A prefix for the chain of this route key, or kEmptyPrefix if there are no more.
  Prefix add(uint64_t key) {
    Prefix prefix = free_;
    if (prefix != kEmptyPrefix) {
      free_ = entries_[prefix].next_free;
    } else {
      prefix = kFirst + used_;
      if (prefix == kPrefixLimit || entries_.make(prefix) == nullptr) return kEmptyPrefix;
      ++used_;
    }
    entries_[prefix].key = key;
    ++count_;
    return prefix;
  }

  // Where the chains with a prefix start, if that is at a named site and not at a call.
  struct Origin {
    Site named;
    bool is_wrapper = false;
  };

  // A prefix that stands for no address, and is never removed.
  Prefix add_origin(Origin origin) {
    return add(route_key(kEmptyPrefix, origin.named.id() * 2 + (origin.is_wrapper ? 1 : 0)));
  }

  // For kEmptyPrefix, or a prefix from add_origin(). It needs no lock.
  Origin origin_of(Prefix prefix) const {
    return origin_in(prefix == kEmptyPrefix ? 0 : entries_[prefix].key);
  }

  // Its chain stays known until the next add(), by when no route that is set may refer to it.
  void remove(Prefix prefix) {
    entries_[prefix].next_free = std::exchange(free_, prefix);
    --count_;
  }

  size_t count() const { return count_; }

  // Whether any address in the chain of this route key lies in `code`.
  bool passes_through(uint64_t key, Extent code) const {
    for (;;) {
      const auto prefix = static_cast<Prefix>(key >> os::kAddressBits);
      if (code.contains(key ^ route_key(prefix, 0))) return true;
      if (prefix < kFirst) return false;
      key = entries_[prefix].key;
    }
  }

 private:
  static constexpr Prefix kFirst = kExplicitPrefix + 1;

  static Origin origin_in(uint64_t key) {
    return {Site(static_cast<uint32_t>(key / 2)), key % 2 != 0};
  }

  struct Entry {
    uint64_t key;
    Prefix next_free;
  };

  GrowingArray<Entry, kPrefixLimit, 32> entries_;
  Prefix free_ = kEmptyPrefix;
  Prefix used_ = 0;
  Prefix count_ = 0;
};

}  // namespace cling::site
