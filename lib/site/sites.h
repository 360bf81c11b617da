// From a call, an address or a name to a site. Each function gives no site only when the meta-heap
// is exhausted. None may be called with a lock of the heap held.
#pragma once

#include <cstdint>
#include <string_view>

#include "site/frame.h"
#include "site/routes.h"
#include "site/site.h"
#include "site/site_table.h"
#include "support/moved.h"

namespace cling::site {

// Every site so far. Reading takes no lock.
extern constinit Moved<SiteTable> sites;

// The site of a request for `size` bytes from `caller`, behind any wrappers. follow_routes() gives
// the same answer faster, once this has been asked. `first` may come from prefix_for().
Site resolve(Frame caller, size_t size, SizeArgument argument, Prefix first = kEmptyPrefix);

struct Resolution {
  Site site;
  // False if the chain needs a word that the copy lacks. Other calls may then have that site too.
  bool is_whole;
};

// The same for a frame in a copy of part of a stack, where zero stands for a word that is missing.
// It reads no stack outside the copy.
Resolution resolve_copy(Frame caller, size_t size, SizeArgument argument, Prefix first,
                        Extent copy);

// A prefix for chains that start at this named site. Each is a site of its own, with that name. If
// the call `is_wrapper`, its frame is never the last. kEmptyPrefix if there are no more prefixes.
Prefix prefix_for(Site named, bool is_wrapper);

// The site of this one address, which need not be on the stack or in code.
Site resolve_address(uintptr_t address, size_t size);

// The site with this tag and name, both compared whole. It takes the lock, so keep the answer.
// A new site remembers `caller`, a return address, so that profiles can give it a file and a line.
Site resolve_name(uint64_t tag, std::string_view name, size_t first_size = kUnknownSize,
                  uintptr_t caller = 0);

// A site that has the chain of `site` and is apart from it, one for each tag.
Site refine(Site site, uint64_t tag, std::string_view name, size_t first_size);

// See support/layout.h.
void publish();

// The watcher hears of each route that no longer holds, under the site lock.
using RouteWatcher = void (*)(uint64_t key);
void set_route_watcher(RouteWatcher watcher);

// Call it before freeing a link_map that the watcher was given, or any other object. If that
// unloads a module, forgets all that was learned from its code.
void note_release(const void* pointer);

}  // namespace cling::site
