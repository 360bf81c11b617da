// Functions, files and lines, from llvm-symbolizer or addr2line. Each place is asked about once.
#pragma once

#include <optional>
#include <string_view>

#include "report/record.h"
#include "support/callback.h"

namespace cling::report::symbolizer {

// Looks for the tools, while the environment is still the one that the user gave.
void start();
void start_in_child();

// Asks about all the places that `list` visits, with one run of a tool for many. It needs a
// workspace.
void learn(Callback<void(PlaceVisitor)> list);

// The rest takes no lock.

// For for_each_source(). Nothing if no tool has answered.
std::optional<std::string_view> answer_for(const Place& place);

struct Source {
  // Empty or zero where they are not known.
  std::string_view function;
  std::string_view file;
  uint64_t line;
};
// The place's function comes after those that were inlined into it.
void for_each_source(std::string_view answer, Callback<void(const Source&)> visit);

// Why a place may have no answer.
std::string_view reason_for_silence();

}  // namespace cling::report::symbolizer
