// Stands in for malloc: it finds the site of a call and allocates nothing.
#pragma once

#include <gtest/gtest.h>

#include "site/loaded.h"
#include "site/routes.h"
#include "site/sites.h"

namespace cling::site {

// The result is the site's number, in the form of a pointer so that wrappers treat it as one.
inline void* site_of_call(Frame caller, size_t size) {
  const Site site = resolve(caller, size, SizeArgument::kFirst);
  EXPECT_EQ(follow_routes(caller, size).site, site) << "the cache disagrees";
  return pointer_to(site.id());
}

// The runtime does this before any thread looks for a site.
inline void prepare_for_threads() { start_finding_modules(nullptr); }

inline const SiteIdentity& identity_of(void* site) {
  return sites[Site(static_cast<uint32_t>(address_of(site)))].identity;
}

}  // namespace cling::site
