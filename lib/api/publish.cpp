#include "api/publish.h"

#include <algorithm>
#include <atomic>

#include "api/layout_version.h"
#include "heap/central.h"
#include "os/pages.h"
#include "os/process.h"
#include "site/sites.h"
#include "support/options.h"

namespace cling {
namespace {

using std::string_view;

// As text, so that a new option changes no layout.
const char* list_options() {
  size_t size = 1;
  for_each_option(options, [&](string_view name, string_view value) {
    size += name.size() + value.size() + 2;
  });
  char* const list = meta_heap::create_zeroed_array<char>(size);
  if (list == nullptr) return nullptr;
  char* end = list;
  for_each_option(options, [&](string_view name, string_view value) {
    end = std::ranges::copy(name, end).out;
    *end++ = '=';
    end = std::ranges::copy(value, end).out + 1;
  });
  return list;
}

// Many servers write their title over the environment later.
uint64_t find_allocator_settings() {
  uint64_t bits = 0;
  for (size_t index = 0; index < counting::kAllocatorSettings.size(); ++index) {
    const auto& [name, wanted, is_part] = counting::kAllocatorSettings[index];
    const std::optional<string_view> value = os::trusted_environment_variable(name);
    if (value && (is_part ? value->find(wanted) != string_view::npos : *value == wanted))
      bits |= uint64_t{1} << index;
  }
  return bits;
}

}  // namespace

void publish_layout(bool has_instrumented_code) {
  layout.options = list_options();
  layout.has_instrumented_code = has_instrumented_code ? 1 : 0;
  layout.allocator_settings = find_allocator_settings();
  layout.page_size = os::page_size();
  layout.health = &health;
  meta_heap::publish();
  site::publish();
  heap::central::publish();
  heap::one_time::publish();
  std::atomic_ref(layout.version).store(own_layout_version());
}

}  // namespace cling
