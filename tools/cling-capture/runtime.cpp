#include "runtime.h"

#include "api/layout_version.h"
#include "api/marker_format.h"
#include "elf_parts.h"
#include "failure.h"

namespace cling::capture {
namespace {

using std::string;

constexpr size_t kLongestOptionList = 64 * kKiB;

bool is_process_malloc(Memory& memory, const Module& module) {
  return module.marker != 0 && memory.value<Marker>(module.marker).own_address == module.marker;
}

[[noreturn]] void explain_absence(Memory& memory, std::span<const Module> modules) {
  const Target::Facts& facts = memory.target().facts();
  for (const Module& module : modules) {
    if (module.marker == 0) continue;
    if (facts.source == "core" && !memory.target().has_page(module.marker))
      throw Failure(
          "the core lacks Cling's variables; bit 0 of /proc/PID/coredump_filter must be set");
    if (module.layout != 0 && memory.value<Layout>(module.layout).version == 0)
      throw Failure("Cling has not started yet in " + facts.name + "; capture again in a moment");
    throw Failure(
        "Cling is loaded in " + facts.name +
            ", but another module's malloc comes first; start the program with cling-run, "
            "or link -lcling ahead of any other allocator",
        Status::kNotTheMalloc);
  }
  if (modules.empty() && facts.source == "core")
    throw Failure("the core has no module's header, and their files are not on this machine");
  throw Failure("Cling is not loaded in " + facts.name +
                    "; start the program with cling-run, or link it with -lcling",
                Status::kNotLoaded);
}

std::vector<std::pair<string, string>> read_options(Memory& memory, const char* list) {
  std::vector<std::pair<string, string>> options;
  const string bytes = memory.bytes(address_of(list), kLongestOptionList);
  for (size_t at = 0; at < bytes.size() && bytes[at] != '\0';) {
    const string pair = &bytes[at];
    if (const size_t sign = pair.find('='); sign != string::npos)
      options.emplace_back(pair.substr(0, sign), pair.substr(sign + 1));
    at += pair.size() + 1;
  }
  return options;
}

}  // namespace

Runtime Runtime::find(Memory& memory, std::span<const Module> modules) {
  const auto module = std::ranges::find_if(
      modules, [&](const Module& candidate) { return is_process_malloc(memory, candidate); });
  if (module == modules.end()) explain_absence(memory, modules);

  const string subject =
      memory.target().facts().name + " has its Cling from " + module->binary.path;
  if (module->processor != kOwnProcessor)
    throw Failure(subject + ", which is for " + string(module->processor) +
                  "; use a cling-report for that processor");
  if (module->layout == 0)
    throw Failure(subject +
                  ", as loaded from a release that cannot be captured; restart it with "
                  "the library that came with this cling-report");
  const auto layout = memory.value<Layout>(module->layout);
  if (layout.version != own_layout_version())
    throw Failure(subject +
                  ", as loaded from a version with another layout; use the cling-report "
                  "of that version, or restart it with the library of this one");
  return {&*module, layout,
          memory.text(module->marker + offsetof(Marker, mode), sizeof(Marker::mode)),
          read_options(memory, layout.options)};
}

void Runtime::expect_still_there(Memory& memory) const {
  memory.refresh();
  if (!is_process_malloc(memory, *module))
    throw Failure(memory.target().facts().name +
                  " ended or ran another program while it was being read");
}

}  // namespace cling::capture
