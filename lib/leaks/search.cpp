#include "leaks/search.h"

#include <sys/mman.h>

#include <array>

#include "leaks/ended_threads.h"
#include "leaks/live_objects.h"
#include "os/context.h"
#include "os/mappings.h"
#include "os/safe_read.h"
#include "scan/scanner.h"

namespace cling::leaks {
namespace {

// Reading a file's mapping fetches all of it, so a database's is left alone.
constexpr size_t kLargestSharedFile = 256 * kMiB;

// Whether the program may have stored pointers there, though the scanner leaves it out. Reading a
// device's memory may have effects.
bool is_shared_file(const os::Mapping& mapping) {
  const std::string_view name = mapping.name;
  const bool is_file = name.starts_with('/') &&
                       (!name.starts_with("/dev/") || name.starts_with("/dev/shm/")) &&
                       !name.starts_with("/sys/") && !name.starts_with("/proc/");
  return is_file && mapping.is_shared && mapping.readable &&
         (mapping.protection & PROT_WRITE) != 0 && mapping.extent.size() <= kLargestSharedFile;
}

}  // namespace

Search::Result Search::run() {
  const os::Hold hold(scan::lock());
  const bool is_complete = scan::collect(*this).complete;
  if (is_ready_ == false) return Result::kNoMemory;
  return is_complete && is_traced_ ? Result::kDone : Result::kScanFailed;
}

// The heap may grow until the threads stop, so every address is of interest.
bool Search::condemn(scan::Filter& filter) {
  if (!filter.reset(0, os::kAddressBits - scan::Filter::kLeafBits)) return false;
  filter.add({os::kSmallestPageSize, uintptr_t{1} << os::kAddressBits});
  return true;
}

bool Search::is_ready() {
  if (is_ready_) return *is_ready_;
  is_ready_ = false;
  size_t count = 0;
  for_each_hidden([&](Extent) { ++count; });
  if (!objects_.list(setting_.mode) || !hidden_.make(count)) return false;
  for_each_hidden([&](Extent extent) { hidden_.add(extent); });
  hidden_.settle();
  is_ready_ = true;
  return true;
}

void Search::for_each_own_mapping(Callback<void(Extent)> visit) const {
  objects_.for_each_own_mapping(visit);
  visit(hidden_.pages());
}

void Search::for_each_hidden(Callback<void(Extent)> visit) const {
  for_each_heap_area(visit);
  for_each_own_mapping(visit);
  if (earlier_ != nullptr) earlier_->for_each_own_mapping(visit);
  visit(setting_.own_stack);
  visit(setting_.caller.dead_stack);
  visit(setting_.caller.dead_signal_stack);
  scan::for_each_dead_stack(visit);
}

void Search::mark(uintptr_t address) {
  if (is_ready()) objects_.mark_root(address);
}

void Search::for_each_live_part(Extent pages, Callback<void(Extent)> visit) {
  if (!is_ready()) return;
  hidden_.divide(pages, [&](Extent part, bool is_hidden) {
    is_hidden ? objects_.note_used(part) : visit_without_ended_stacks(part, visit);
  });
}

// A descriptor lies above its stack, so this goes from the top down.
void Search::visit_without_ended_stacks(Extent part, Callback<void(Extent)> visit) const {
  for (uintptr_t end = part.end; setting_.trusts_ended_threads && end > part.begin;) {
    const Extent page = Extent{align_down(end - 1, os::kSmallestPageSize), end}.within(part);
    const Extent stack = ended_stack_below(page).within(part);
    end = page.begin;
    if (stack.empty()) continue;
    visit({stack.end, part.end});
    end = part.end = stack.begin;
  }
  if (!part.empty()) visit(part);
}

void Search::mark_from_shared_files() {
  std::array<char, 4 * kKiB> text;
  std::array<uintptr_t, 16 * kKiB / sizeof(uintptr_t)> copy;
  os::MappingList list(false, text);
  os::SafeReader reader;
  while (const std::optional<os::Mapping> mapping = list.next()) {
    if (!is_shared_file(*mapping)) continue;
    for (Extent rest = mapping->extent; !rest.empty();) {
      const std::span buffer = std::as_writable_bytes(std::span(copy));
      const size_t length =
          reader.read(rest.begin, buffer.first(std::min(buffer.size(), rest.size()))).value_or(0);
      // The file ends here.
      if (length == 0) break;
      for (const uintptr_t word : std::span(copy).first(length / sizeof(uintptr_t)))
        objects_.mark_root(os::address_in(word));
      rest.begin += length;
    }
  }
}

void Search::after_roots() {
  if (!is_ready()) return;
  const os::AllKeysOpen keys;
  const os::TagsIgnored tags;
  for (const uintptr_t word : setting_.caller.roots) objects_.mark_root(os::address_in(word));
  mark_from_shared_files();
  objects_.trace(earlier_ != nullptr ? &earlier_->objects_ : nullptr);
  had_other_threads_ = scan::stopped_thread_count() != 0;
  is_traced_ = true;
}

}  // namespace cling::leaks
