// The rules of docs/sites.md: where a chain of return addresses ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "site/code_reader.h"
#include "site/frame.h"
#include "site/site.h"
#include "site/site_table.h"

namespace cling::site {

// Innermost first.
using Chain = std::span<const uintptr_t>;

// What a chain's last frame turns out to be: a wrapper with a rule, or a site of some kind.
struct Verdict {
  SiteIdentity::Kind kind;
  FrameRule rule = {};
  // With this many prefixes in use, the rule is not worth one more, and the chain ends.
  size_t most_prefixes = SIZE_MAX;
  // The type that the plugin saw a call of the chain ask for.
  std::string_view name = {};
};

// For a request of `size` bytes, in `argument` of the allocation function. It may take the site
// lock.
Verdict judge(CodeReader& code, Chain chain, size_t size, SizeArgument argument,
              bool may_be_constant);

}  // namespace cling::site
