#include "site/snapshot.h"

#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "os/sealed.h"
#include "site/loaded.h"
#include "site/sites.h"
#include "site/stack_bounds.h"
#include "support/hash.h"
#include "support/meta_heap.h"
#include "support/moved.h"

namespace cling::site {
namespace {

// Written once, at start-up. Linkers put a module's code below its dynamic section.
CLING_SEALED constinit Extent program;
CLING_SEALED constinit Extent libraries{UINTPTR_MAX, 0};
CLING_SEALED constinit const link_map* last_permanent = nullptr;

CLING_MOVED constinit Moved<std::array<std::atomic<const Snapshot*>, 128>> recent;

// Extent::contains() has two branches.
bool is_in(Extent extent, uintptr_t word) { return word - extent.begin < extent.size(); }

bool is_code(uintptr_t word) { return is_in(program, word) || is_in(libraries, word); }

}  // namespace

void Snapshot::prepare() {
  last_permanent = &program_map();
  if (os::is_static_program()) {
    program = find_loaded(address_of(&prepare)).value_or(Loaded()).addresses;
    libraries = {};
    return;
  }
  const Loaded first{last_permanent, {}, nullptr};
  program = {address_of(first.segments().data()), address_of(last_permanent->l_ld)};
  // Older kernels put this module above the stack.
  const uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
  for (; last_permanent->l_next != nullptr; last_permanent = last_permanent->l_next) {
    if (vdso != 0 && last_permanent->l_next->l_addr == vdso) continue;
    libraries.begin = std::min(libraries.begin, last_permanent->l_next->l_addr);
    libraries.end = std::max(libraries.end, address_of(last_permanent->l_next->l_ld));
  }
  // A library at a fixed address has no bias, and would let small numbers in.
  if (program.empty() || libraries.empty() || libraries.begin == 0) last_permanent = nullptr;
}

Snapshot::Snapshot(const Call& call, size_t count)
    : first_(call.first), argument_(call.argument), count_(static_cast<uint8_t>(count)) {}

bool Snapshot::can_take(const Call& call, Frame outer) {
  // The loader links a module in before its code runs.
  if (last_permanent == nullptr || next_link_map(*last_permanent) != nullptr) return false;
  const uintptr_t top = call.caller.stack_pointer;
  if (known_bytes_above(top) < kWindow) extend_own_stack(top);
  return known_bytes_above(top) >= kWindow && outer.stack_pointer - top <= kWindow &&
         is_code(call.caller.return_address()) && is_code(outer.return_address());
}

const Snapshot* Snapshot::take(const Call& call) {
  const uintptr_t top = call.caller.stack_pointer;
  const auto is_kept = [top](uintptr_t word) {
    return int{word - top < kWindow} | int{is_in(program, word)} | int{is_in(libraries, word)};
  };
  std::array<uint64_t, kLength> kept;
  size_t count = 0;
  uint64_t sum = 0;
  const auto keep = [&](size_t index, uintptr_t word) {
    const uint64_t value = word - top < kWindow ? kIsOffset | (word - top) : word;
    kept[count++] = index << kIndexShift | value;
    sum = std::rotl(sum, 5) + value;
  };
  if (is_kept(call.caller.frame_pointer) != 0) keep(0, call.caller.frame_pointer);
  keep(1, call.caller.return_address());
  // Most words are not kept, and a branch on each would often be mispredicted.
  static_assert(kWindow / kWord == 64);
  const auto* stack = pointer_to<const uintptr_t>(top);
  uint64_t wanted = 0;
  for (size_t index = kWindow / kWord; index-- > 0;)
    wanted = 2 * wanted + is_kept(os::address_in(stack[index]));
  while (wanted != 0) {
    const size_t index = os::take_lowest_bit(wanted);
    keep(Frame::kRecordSize / kWord + index, os::address_in(stack[index]));
  }

  const std::span<const uint64_t> found(kept.data(), count);
  std::atomic<const Snapshot*>& place = recent[hash_step(0, sum) % recent->size()];
  if (const Snapshot* same = place; same != nullptr && same->first_ == call.first &&
                                    same->argument_ == call.argument &&
                                    std::ranges::equal(same->words(), found))
    return same;
  void* memory = meta_heap::allocate(sizeof(Snapshot) + found.size_bytes(), alignof(Snapshot));
  if (memory == nullptr) return nullptr;
  auto* snapshot = new (memory) Snapshot(call, count);
  std::ranges::copy(found, reinterpret_cast<uint64_t*>(snapshot + 1));
  place = snapshot;
  return snapshot;
}

Site Snapshot::resolve(size_t size, uint16_t number) const {
  std::array<uintptr_t, kLength> stack{};
  const Extent copy = unpack(stack);
  const auto [site, is_whole] =
      resolve_copy(Frame::above(stack.data()), size, argument_, first_, copy);
  if (!site || is_whole) return site;
  const uint64_t tag = uint64_t{number} << os::kAddressBits | address_of(this);
  return refine(site, tag, sites[site].identity.name, size);
}

}  // namespace cling::site
