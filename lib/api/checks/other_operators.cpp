#include "api/checks/other_operators.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "api/deepbind.h"
#include "api/new.h"
#include "os/libc.h"
#include "site/stack.h"
#include "support/dynamic_symbols.h"
#include "support/relaxed.h"

namespace cling::checks {
namespace {

using Symbol = DynamicSymbols::Symbol;

// It never falls, since a library's objects may outlive it.
constinit Relaxed<OtherOperators> found_before;

// The replaceable forms: not placement new, whose next argument is a pointer or the program's type.
bool is_operator(std::string_view name) {
  constexpr std::string_view kStems[] = {"_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"};
  const auto skip = [&name](std::string_view part) {
    if (!name.starts_with(part)) return false;
    name.remove_prefix(part.size());
    return true;
  };
  if (!std::ranges::any_of(kStems, skip)) return false;
  skip("m");
  skip("St11align_val_t");
  skip("RKSt9nothrow_t");
  return name.empty();
}

// What the dynamic linking of one module shows.
struct Links {
  explicit Links(const DynamicSymbols& module) {
    for (const Symbol& symbol : module.all()) {
      if (symbol.st_shndx == SHN_UNDEF || !is_operator(module.name_of(symbol))) continue;
      const bool is_ours = site::own_library().contains(module.load_bias() + symbol.st_value);
      (is_ours ? exports_ours : defines_operator) = true;
    }
    // The table's hashes do not count the imports of a module that exports nothing.
    module.for_each_relocation([&](const DynamicSymbols::Relocation& slot, const Symbol& symbol) {
      const std::string_view name = module.name_of(symbol);
      if (is_operator(name)) return note_operator(module, slot, symbol);
      if (symbol.st_shndx != SHN_UNDEF) return;
      imports_cxx |= name.starts_with("_Z") || name == "__gxx_personality_v0";
      imports_malloc |= name == "malloc" || name == "free";
    });
  }

  void note_operator(const DynamicSymbols& module, const DynamicSymbols::Relocation& slot,
                     const Symbol& symbol) {
    const bool is_defined = symbol.st_shndx != SHN_UNDEF;
    (is_defined ? lets_own_be_replaced : imports_operator) = true;
    uintptr_t target = 0;
    std::memcpy(&target, pointer_to(module.load_bias() + slot.r_offset), sizeof target);
    if (target == 0 || site::own_library().contains(target)) return;
    // A slot that is not bound yet points into its own module.
    goes_past_us |= module.segment_of(target) == nullptr ||
                    (is_defined && target == module.load_bias() + symbol.st_value);
  }

  bool defines_operator = false, imports_operator = false, exports_ours = false;
  bool imports_cxx = false, imports_malloc = false;
  // As the C++ library does, and unlike one that is linked with -Bsymbolic.
  bool lets_own_be_replaced = false;
  // As after RTLD_DEEPBIND.
  bool goes_past_us = false;
};

// An operator new from libstdc++.a or libc++.a brings the name of what it throws, which no strip
// removes.
bool holds_name_of_bad_alloc(const DynamicSymbols& module) {
  constexpr std::string_view kName = "St9bad_alloc";
  return std::ranges::any_of(module.segments(), [&](const os::Segment& segment) {
    const uintptr_t start = module.load_bias() + segment.p_vaddr;
    return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R &&
           std::string_view(pointer_to<char>(start), segment.p_filesz).find(kName) !=
               std::string_view::npos;
  });
}

OtherOperators operators_of(const DynamicSymbols& module, bool is_before_us) {
  using enum OtherOperators;
  const Links links(module);
  if (links.defines_operator || links.imports_operator) {
    const bool gives_way =
        !is_before_us && (links.lets_own_be_replaced || is_other_allocator(module));
    return links.goes_past_us || (links.defines_operator && !gives_way) ? kLinked : kNone;
  }
  // A program that holds libcling.a shows its operators only if a shared library has them too.
  if (module.is_own()) return links.exports_ours ? kNone : kPrivate;
  // C++ that imports no operator may well have hidden ones.
  const bool may_hide =
      links.imports_malloc && (links.imports_cxx || holds_name_of_bad_alloc(module));
  return may_hide ? kPrivate : kNone;
}

}  // namespace

OtherOperators find_other_operators(OtherOperators enough) {
  using enum OtherOperators;
  if (!has_own_basic_operators()) return kLinked;
  if (os::is_static_program()) return kPrivate;
  OtherOperators found = found_before;
  if (found >= enough) return found;
  bool is_before_us = true;
  DynamicSymbols::for_each_module([&](const DynamicSymbols& module) {
    if (found != kLinked) found = std::max(found, operators_of(module, is_before_us));
    is_before_us &= !module.is_own();
  });
  if (found != kNone) found_before = found;
  return found;
}

}  // namespace cling::checks
