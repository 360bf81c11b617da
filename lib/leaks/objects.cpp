#include "leaks/objects.h"

#include <algorithm>
#include <array>
#include <bit>

#include "leaks/live_objects.h"
#include "os/safe_read.h"
#include "scan/words.h"

namespace cling::leaks {
namespace {

using enum Reach;

// Reading all of a smaller one costs less than finding out which pages it uses.
constexpr size_t kHugeObject = kMiB;
constexpr size_t kMostUsedRuns = size_t{1} << 17;
// The header of an array is as large as its elements' alignment.
constexpr size_t kLargestArrayHeader = 256;

Extent extent_of(const Object& object) { return Extent::at(object.address, object.size); }

// new[] puts the count just before the first element, and gives a pointer to that element.
bool looks_like_empty_array(const Object& object) {
  const size_t size = object.size;
  return std::has_single_bit(size) && size >= sizeof(size_t) && size <= kLargestArrayHeader &&
         scan::words_of(extent_of(object)).back() == 0;
}

// A program may protect any whole page of an object.
void read_by_page(Extent extent, Callback<void(scan::Words)> visit) {
  os::SafeReader reader;
  std::array<uintptr_t, os::kSmallestPageSize / sizeof(uintptr_t)> copy;
  for (uintptr_t at = extent.begin; at < extent.end;) {
    const Extent part{at, std::min(extent.end, align_up(at + 1, os::kSmallestPageSize))};
    if (os::is_readable(at)) {
      visit(scan::words_of(part));
    } else {
      const std::span buffer = std::as_writable_bytes(std::span(copy)).first(part.size());
      visit({copy.data(), reader.read_protected(at, buffer).value_or(0) / sizeof(uintptr_t)});
    }
    at = part.end;
  }
}

}  // namespace

bool Objects::list(Mode& mode) {
  size_t count = 0;
  for_each_live_object(mode, [&](const report::Object&, guard::StackId) { ++count; });
  if (count > UINT32_MAX || !objects_.make(count) || !pending_.make(count) ||
      !used_.make(kMostUsedRuns))
    return false;
  for_each_live_object(mode, [&](const report::Object& it, guard::StackId stack) {
    objects_.add(Object{it.address, it.size, Reach::kUnreached, it.is_slot, false, false,
                        Reach::kReachable, it.site, stack});
  });
  std::ranges::sort(all(), {}, &Object::address);
  if (count != 0) bounds_ = {all().front().address, extent_of(all().back()).end + 1};
  return true;
}

void Objects::for_each_own_mapping(Callback<void(Extent)> visit) const {
  for (const Extent pages : {objects_.pages(), pending_.pages(), used_.pages()}) visit(pages);
}

void Objects::note_used(Extent pages) {
  if (!used_.empty() && used_.items().back().end == pages.begin)
    used_.items().back().end = pages.end;
  else
    is_used_known_ &= used_.add(pages);
}

Object* Objects::find_below(uintptr_t address) {
  if (!bounds_.contains(address)) return nullptr;
  // Most pointers lead to an object that was allocated at about the same time as the last.
  constexpr size_t kNear = 16;
  std::span<Object> rest = all();
  const size_t first = last_found_ - std::min(last_found_, kNear);
  const size_t end = last_found_ + kNear;
  if (end < rest.size() && rest[first].address <= address && address < rest[end].address)
    rest = rest.subspan(first, end - first);
  Object& found = *(std::ranges::upper_bound(rest, address, {}, &Object::address) - 1);
  last_found_ = &found - all().data();
  return &found;
}

Object* Objects::find(uintptr_t address) {
  Object* object = find_below(address);
  return object != nullptr && address - object->address < std::max<size_t>(object->size, 1)
             ? object
             : nullptr;
}

void Objects::for_each_word(const Object& object, Callback<void(scan::Words)> visit) {
  if (object.size < os::kSmallestPageSize) return visit(scan::words_of(extent_of(object)));
  if (object.size < kHugeObject || !is_used_known_) return read_by_page(extent_of(object), visit);
  used_.divide(extent_of(object), [&](Extent part, bool is_used) {
    if (is_used) read_by_page(part, visit);
  });
}

void Objects::mark(Object& object, Reach reach) {
  object.reach = reach;
  pending_.add(static_cast<uint32_t>(&object - all().data()));
}

void Objects::mark_root(uintptr_t address) {
  Object* object = find_below(address);
  if (object == nullptr) return;
  const size_t offset = address - object->address;
  if (object->reach == kUnreached && offset < std::max<size_t>(object->size, 1))
    mark(*object, kReachable);
  if (offset == 0 && object != all().data()) --object;
  if (object->reach == kUnreached && extent_of(*object).end == address)
    object->may_be_empty_array = looks_like_empty_array(*object);
}

void Objects::spread(Reach reach, const Object* leader) {
  const auto follow = [&](scan::Words words) {
    for (const uintptr_t word : words) {
      if (reach == kReachable) {
        mark_root(os::address_in(word));
      } else if (Object* next = find(os::address_in(word)); next != nullptr && next != leader) {
        if (next->reach == kUnreached) mark(*next, reach);
        // An earlier leader has been read already.
        if (next->reach == kDirect) next->reach = kIndirect;
      }
    }
  };
  while (!pending_.empty()) for_each_word(all()[pending_.take_last()], follow);
}

void Objects::trace(const Objects* earlier) {
  used_.settle();
  spread(kReachable);
  if (earlier != nullptr) take_over(*earlier);
  divide_leaks();
}

void Objects::take_over(const Objects& earlier) {
  for (const Object& old : earlier.all()) {
    Object* same = old.reach != kReachable ? find(old.address) : nullptr;
    if (same != nullptr) same->earlier = old.reach;
  }
  for (const Reach reach : {kReachable, kSuppressed}) {
    for (Object& object : all())
      if (object.reach == kUnreached && object.earlier == reach) mark(object, reach);
    spread(reach);
  }
}

// An object that no other leak points to is direct. What remains after those are cycles and what
// hangs from them, and one object of each cycle stands for it.
void Objects::divide_leaks() {
  for (const Object& object : all()) {
    if (object.reach != kUnreached) continue;
    for_each_word(object, [&](scan::Words words) {
      for (const uintptr_t word : words)
        if (Object* next = find(os::address_in(word)); next != nullptr && next != &object)
          next->has_holder = true;
    });
  }
  for (const bool has_holder : {false, true}) {
    for (Object& object : all()) {
      if (object.reach != kUnreached || object.has_holder != has_holder) continue;
      mark(object, kDirect);
      spread(kIndirect, &object);
    }
  }
}

}  // namespace cling::leaks
