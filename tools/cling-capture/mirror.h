// Runs the library's own rules for sites on the target's code, which is mapped here from its files.
// This file stands in for the parts of lib/ that look at the running process.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime.h"
#include "site/verdict.h"

namespace cling::capture::mirror {

struct Verdict {
  site::SiteIdentity::Kind kind;
  FrameRule rule;
  std::string name;
};

// Call it once. The arguments must outlive every judge().
void start(Target& target, const Runtime& runtime, std::span<const Module> modules);

// What site::judge() would say in the target. Nothing if a file is missing or damaged, or the time
// for this is spent.
std::optional<Verdict> judge(site::Chain chain, size_t size, SizeArgument argument,
                             bool may_be_constant);

}  // namespace cling::capture::mirror
