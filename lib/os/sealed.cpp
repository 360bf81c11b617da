#include "os/sealed.h"

#include "os/mangled.h"
#include "os/pages.h"

namespace cling::os {
namespace {

constinit Lock seal_lock;
// Guarded by `seal_lock`. Empty while they are writable.
CLING_SEALED constinit Extent sealed_pages;

bool make_read_only(Extent pages) {
  sealed_pages = pages;
  if (protect(pages, {.write = false, .execute = false})) return true;
  sealed_pages = {};
  return false;
}

}  // namespace

CLING_SEALED constinit uint64_t mangling_secret = 0;

bool seal(Extent pages) {
  // Only a linker that has reordered the objects gives anything else.
  if (pages.inner(page_size()) != pages) return false;
  const Hold hold(seal_lock);
  return make_read_only(pages);
}

Unsealed::Unsealed() : hold_(seal_lock), is_writable_(sealed_pages.empty() || open(sealed_pages)) {}

Unsealed::~Unsealed() {
  if (is_writable_ && !sealed_pages.empty()) make_read_only(sealed_pages);
}

}  // namespace cling::os
