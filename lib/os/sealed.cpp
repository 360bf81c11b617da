#include "os/sealed.h"

#include <atomic>

#include "os/mangled.h"
#include "os/pages.h"

namespace cling::os {
namespace {

constinit std::atomic<bool> was_refused = false;

constinit Lock seal_lock;
// Written under `seal_lock`. The extent is empty until start-up is over.
CLING_SEALED constinit Extent sealed_pages;
CLING_SEALED constinit std::atomic<bool> is_read_only = false;

void make_read_only() {
  is_read_only = true;
  if (!seal_more(sealed_pages)) is_read_only = false;
}

}  // namespace

CLING_SEALED constinit uint64_t mangling_secret = 0;

void seal(Extent pages) {
  // Only a linker that has reordered the objects gives anything else.
  if (pages.inner(page_size()).size() != pages.size()) return;
  const Hold hold(seal_lock);
  sealed_pages = pages;
  make_read_only();
}

bool seal_more(Extent pages) {
  if (protect(pages, {.write = false, .execute = false})) return true;
  was_refused = true;
  return false;
}

bool is_sealed() { return is_read_only && !was_refused; }

Unsealed::Unsealed() : hold_(seal_lock), is_writable_(!is_read_only || open(sealed_pages)) {}

Unsealed::~Unsealed() {
  if (is_writable_ && is_read_only) make_read_only();
}

}  // namespace cling::os
