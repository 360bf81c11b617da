#include "leaks/groups.h"

#include <algorithm>
#include <new>
#include <tuple>

#include "leaks/live_objects.h"
#include "site/code.h"
#include "site/sites.h"
#include "support/hash.h"

namespace cling::leaks {
namespace {

using report::Leak;

template <class... Arguments>
bool is_form(uintptr_t function, void* (*form)(size_t, Arguments...)) {
  return function == address_of(form);
}

bool calls_array_new(Site site) {
  if (!site || site::sites[site].identity.chain.empty()) return false;
  const site::Location call = site::sites[site].identity.chain.front();
  site::CodeReader code;
  const uintptr_t callee = site::find_callee(
      code, call.offset + (call.module == 0 ? 0 : site::module_of(call.module).load_bias));
  return is_form<>(callee, operator new[]) || is_form<std::align_val_t>(callee, operator new[]) ||
         is_form<const std::nothrow_t&>(callee, operator new[]) ||
         is_form<std::align_val_t, const std::nothrow_t&>(callee, operator new[]);
}

// Where slots touch, a pointer to the end of one is far more often meant for the next.
bool is_empty_array(const Object& object) {
  return object.may_be_empty_array && (!object.is_slot || calls_array_new(object.site));
}

auto origin_of(const Object& object) {
  return std::tuple(object.site.id(), object.stack, Reach{object.reach});
}

// Visits each run of objects that have one origin.
void for_each_run(std::span<Object> objects, Callback<void(std::span<Object>)> visit) {
  while (!objects.empty()) {
    size_t length = 1;
    while (length < objects.size() && origin_of(objects[length]) == origin_of(objects[0])) ++length;
    visit(objects.first(length));
    objects = objects.subspan(length);
  }
}

Leak leak_of(std::span<const Object> run) {
  const Object& first = run.front();
  Leak leak{{0, run.size()},
            first.reach == Reach::kDirect,
            {first.address, first.size, first.site, first.is_slot},
            guard::stored_stacks.frames(first.stack)};
  for (const Object& object : run) leak.amount.bytes += object.size;
  return leak;
}

// One call may have several sites, as for different sizes, which a reader could not tell apart.
uint64_t looks_of(const Leak& leak) {
  uint64_t hash = hash_bytes(std::as_bytes(leak.stack), leak.is_direct ? 1 : 2);
  if (!leak.example.site) return hash;
  const site::SiteIdentity& identity = site::sites[leak.example.site].identity;
  hash = hash_bytes(std::as_bytes(std::span(identity.name)), hash);
  return leak.stack.empty() ? hash_bytes(std::as_bytes(identity.chain), hash) : hash;
}

}  // namespace

bool Groups::gather(Mode& mode, std::span<Object> objects) {
  size_t count = 0;
  for (Object& object : objects) {
    if (object.reach == Reach::kReachable) continue;
    if (!object.site) object.site = mode.find_site(object.address);
    if (is_empty_array(object)) object.reach = Reach::kReachable;
    if (const auto size = object.is_slot ? size_asked_for(object.address) : std::nullopt) {
      object.size = *size;
      object.is_slot = false;
    }
    if (object.reach == Reach::kSuppressed) totals_.suppressed += {object.size, 1};
    if (object.is_leaked()) std::swap(object, objects[count++]);
  }
  const std::span<Object> leaked = objects.first(count);
  std::ranges::sort(leaked, {}, origin_of);
  size_t runs = 0;
  for_each_run(leaked, [&](std::span<Object>) { ++runs; });
  if (!leaks_.make(runs)) return false;
  for_each_run(leaked, [&](std::span<Object> run) { leaks_.add(leak_of(run)); });
  report::look_up(leaks());
  suppress(leaked);
  merge_and_sort();
  return true;
}

void Groups::suppress(std::span<Object> leaked) {
  const std::span<Leak> all = leaks_.items();
  size_t kept = 0;
  for (const Leak leak : all) {
    const std::span<Object> run = leaked.first(leak.amount.objects);
    leaked = leaked.subspan(run.size());
    if (report::is_suppressed(leak)) {
      totals_.suppressed += leak.amount;
      for (Object& object : run) object.reach = Reach::kSuppressed;
    } else {
      (leak.is_direct ? totals_.direct : totals_.indirect) += leak.amount;
      all[kept++] = leak;
    }
  }
  leaks_.keep_first(kept);
}

void Groups::merge_and_sort() {
  const std::span<Leak> all = leaks_.items();
  std::ranges::sort(all, {}, looks_of);
  size_t count = 0;
  for (const Leak& leak : all) {
    if (count != 0 && looks_of(leak) == looks_of(all[count - 1]))
      all[count - 1].amount += leak.amount;
    else
      all[count++] = leak;
  }
  leaks_.keep_first(count);
  std::ranges::sort(leaks_.items(), std::greater(), [](const Leak& leak) {
    return std::tuple(leak.is_direct, leak.amount.bytes, leak.amount.objects);
  });
}

}  // namespace cling::leaks
