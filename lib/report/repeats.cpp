#include "report/repeats.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "site/loaded.h"
#include "site/stack.h"
#include "support/hash.h"
#include "support/lazy.h"

namespace cling::report {
namespace {

// Open addressing; zero is a free place. Threads that race may pass the limit by one each.
constinit Lazy<std::array<std::atomic<uint64_t>, 4096>> keys;
constinit std::atomic<size_t> count = 0;
constinit std::atomic<bool> is_past_limit = false;

// The faulty code is the caller of memcpy, not memcpy or our wrapper of it.
bool is_programs_code(uintptr_t address) {
  if (site::own_library().contains(address)) return false;
  const std::optional<site::Loaded> module = site::find_loaded(address);
  return !module || module->is_program() || os::is_static_program() ||
         !os::is_part_of_libc(*module->map);
}

uint64_t key_of(const Error& error, std::span<const uintptr_t> stack) {
  const auto faulty = std::ranges::find_if(stack, is_programs_code);
  uint64_t key = hash_step(0, faulty == stack.end() ? error.instruction : *faulty);
  key = hash_step(key, error.object ? error.object->site.id() : 0);
  for (const char letter : error.kind) key = hash_step(key, static_cast<uint8_t>(letter));
  return key | 1;
}

}  // namespace

void prepare_for_repeats() { keys.make(); }

Novelty note_error(const Error& error, std::span<const uintptr_t> stack) {
  const uint64_t key = key_of(error, stack);
  auto* table = keys.find();
  for (size_t step = 0; table != nullptr && step < table->size(); ++step) {
    std::atomic<uint64_t>& place = (*table)[((key >> 32) + step) % table->size()];
    uint64_t found = place;
    if (found == 0 && count >= kMostErrors) break;
    if (found == 0 && place.compare_exchange_strong(found, key)) {
      ++count;
      return Novelty::kNew;
    }
    if (found == key) return Novelty::kRepeat;
  }
  return is_past_limit.exchange(true) ? Novelty::kRepeat : Novelty::kFirstPastLimit;
}

}  // namespace cling::report
