// Which objects get pages of their own, against a guard page, though an alias would do. Most sites
// allocate few objects, so the first of each cover most of a program's code.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "site/site.h"
#include "support/relaxed.h"

namespace cling::detect {

// It takes no lock. Threads that race may pass a limit by one each.
class FenceBudget {
 public:
  FenceBudget();

  // Whether realloc should move the site's object, to keep it against its guard.
  bool is_new(Site site) const { return sites_ != nullptr && of(site).seen < kFirstMoves; }
  // Counts an object of the site, and says whether it is chosen.
  bool chooses(Site site);

  // For the life of a chosen object. Under the lock of the own pages.
  void take(Site site);
  void give_back(Site site);

 private:
  static constexpr size_t kFirstObjects = 32;
  static constexpr size_t kFirstMoves = 16;
  // Sites whose numbers are equal modulo this count as one.
  static constexpr size_t kSites = size_t{1} << 18;

  struct OfSite {
    Relaxed<uint16_t> seen;
    Relaxed<uint16_t> live;
  };

  OfSite& of(Site site) const { return sites_[site.id() % kSites]; }

  // Null if nothing is chosen.
  OfSite* const sites_;
  Relaxed<size_t> live_bytes_ = 0;
};

}  // namespace cling::detect
