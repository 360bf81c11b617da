#include "api/redirect.h"

#include <algorithm>
#include <optional>

#include "os/libc.h"
#include "os/names.h"
#include "os/pages.h"
#include "report/report.h"
#include "support/dynamic_symbols.h"

namespace cling {
namespace {

using Relocation = DynamicSymbols::Relocation;
using Symbol = DynamicSymbols::Symbol;
using Redirections = std::span<Redirection>;

// A packed structure may have one at any address. An aligned one is read and written whole.
using Slot [[gnu::aligned(1), gnu::may_alias]] = volatile uintptr_t;

Slot& slot_at(uintptr_t address) { return *reinterpret_cast<Slot*>(address); }

// The words of one module that the loader has filled in.
class Slots {
 public:
  explicit Slots(const DynamicSymbols& module) : module_(module) {
    const Extent relro = module.extent_of(PT_GNU_RELRO);
    relro_ = {align_down(relro.begin, os::page_size()), align_down(relro.end, os::page_size())};
  }
  ~Slots() {
    if (has_opened_) os::protect(relro_, {.write = false, .execute = false});
  }
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;

  // Not those of a text relocation.
  bool has(uintptr_t address) const {
    const DynamicSymbols::Segment* segment = module_.segment_of(address);
    return segment != nullptr && (segment->p_flags & PF_W) != 0 &&
           segment == module_.segment_of(address + sizeof(Slot) - 1);
  }

  bool write(uintptr_t address, uintptr_t value) {
    // What is writable stays so: another thread's dlopen may still be relocating the module.
    if (!has_opened_ && relro_.contains(address) &&
        !os::is_writable(align_down(address, sizeof(Slot)))) {
      has_opened_ = os::protect(relro_, {.write = true, .execute = false});
      if (!has_opened_) return false;
    }
    slot_at(address) = value;
    return true;
  }

 private:
  const DynamicSymbols& module_;
  Extent relro_;
  bool has_opened_ = false;
};

// A slot that holds anything but libc's function is still to be bound, or is bound to another
// version, to the program's own function, or to the stub that stands for its address.
bool rebind(const DynamicSymbols& module, Redirections redirections) {
  Slots slots(module);
  bool is_complete = true;
  module.for_each_relocation([&](const Relocation& relocation, const Symbol& symbol) {
    const uintptr_t address = module.load_bias() + relocation.r_offset;
    if (symbol.st_shndx != SHN_UNDEF || !slots.has(address)) return;
    const uintptr_t bound = slot_at(address);
    for (const Redirection& one : redirections)
      if (bound == one.replaced && bound != 0 && os::are_equal(one.name, module.name_of(symbol)))
        is_complete &= slots.write(address, one.ours);
  });
  return is_complete;
}

// The program may have its own copy of a library's variable, made before that was rebound.
bool rebind_copies(const DynamicSymbols& program, const DynamicSymbols& library,
                   Redirections redirections) {
  Slots slots(program);
  bool is_complete = true;
  program.for_each_relocation([&](const Relocation& relocation, const Symbol& copy) {
    if (copy.st_shndx == SHN_UNDEF || copy.st_value != relocation.r_offset) return;
    const Symbol* source = library.find(program.name_of(copy));
    if (source == nullptr) return;
    const size_t size = std::min(copy.st_size, source->st_size);
    for (size_t offset = 0; offset + sizeof(Slot) <= size; offset += sizeof(Slot)) {
      const uintptr_t address = program.load_bias() + copy.st_value + offset;
      const uintptr_t in_source = slot_at(library.load_bias() + source->st_value + offset);
      for (const Redirection& one : redirections)
        if (in_source == one.ours && slot_at(address) == one.replaced)
          is_complete &= slots.write(address, one.ours);
    }
  });
  return is_complete;
}

// The symbols come first, so that no slot is bound to libc's function after we have looked at it.
bool redirect_in(const DynamicSymbols& libc, Redirections redirections) {
  for (Redirection& one : redirections) {
    one.replaced = libc.address_of_definition(one.name);
    const uintptr_t original = address_of(one.original);
    if (original != 0 && slot_at(original) == 0) slot_at(original) = one.replaced;
  }
  bool is_complete = libc.edit([&] {
    for (const Redirection& one : redirections)
      libc.redirect_default(one.name, one.ours, one.resolver);
  });
  std::optional<DynamicSymbols> program;
  DynamicSymbols::for_each_module([&](const DynamicSymbols& module) {
    const bool is_loader = module.segment_of(os::loader_state()->r_brk) != nullptr;
    // A program that holds libcling.a is rebound like any other: see api/libc_functions.cpp.
    if (is_loader || module.is_part_of_libc() || (program && module.is_own())) return;
    is_complete &= rebind(module, redirections);
    if (program)
      is_complete &= rebind_copies(*program, module, redirections);
    else
      program = module;
  });
  return is_complete;
}

}  // namespace

bool redirect_functions(Redirections redirections, std::string_view consequence) {
  bool is_complete = !os::is_static_program();
  if (is_complete)
    DynamicSymbols::for_each_module([&](const DynamicSymbols& module) {
      if (module.is_part_of_libc()) is_complete &= redirect_in(module, redirections);
    });
  if (is_complete) return true;
  report::warn([&](Text& out) {
    out << (os::is_static_program() ? "a static program's calls of libc cannot be redirected"
                                    : "mprotect was refused, and some calls of libc are not "
                                      "redirected")
        << ", so " << consequence;
  });
  return false;
}

}  // namespace cling
