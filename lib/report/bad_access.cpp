#include "report/bad_access.h"

#include "os/extent.h"

namespace cling::report {
namespace {

using Ending = void (*)(const Error&);

// Prints as "0x..., N bytes into the", or before or after it.
struct Position {
  uintptr_t address;
  const Object& object;
};

Text& operator<<(Text& out, const Position& position) {
  const uintptr_t address = position.address;
  const Extent object = Extent::at(position.object.address, position.object.reported_size());
  out << Hex{address} << ", ";
  if (address < object.begin) return out << object.begin - address << " bytes before the ";
  if (address < object.end) return out << address - object.begin << " bytes into the ";
  return out << address - object.end << " bytes after the ";
}

std::string_view verb_of(const Access& access) {
  return access.is_write ? "write to " : "read of ";
}

void describe_canary(Ending end, uintptr_t address, const Object& object,
                     const History& history = {}, const std::optional<Object>& suspect = {}) {
  const auto sentence = [&](Text& out) {
    out << "the canary was overwritten at " << Position{address, object} << object;
    if (suspect) out << ", or else from the " << *suspect;
  };
  end({"heap-overflow", sentence, address, object, history});
}

void describe_guard(Ending end, const Access& access, const Object& nearest,
                    const History& history) {
  const auto sentence = [&](Text& out) {
    out << verb_of(access) << "a guard page at " << Position{access.address, nearest} << nearest;
  };
  end({"heap-overflow", sentence, access.address, nearest, history, access.instruction});
}

void describe_use(Ending end, const Access& access, const Object& object, const History& history) {
  const auto sentence = [&](Text& out) {
    out << verb_of(access) << Position{access.address, object} << "freed " << object;
  };
  end({"use-after-free", sentence, access.address, object, history, access.instruction});
}

}  // namespace

void damaged_canary(uintptr_t address, const Object& object) {
  describe_canary(halt, address, object);
  __builtin_unreachable();
}

void guard_page_access(const Access& access, const Object& nearest, const History& history) {
  describe_guard(halt, access, nearest, history);
  __builtin_unreachable();
}

void guard_page_access(const Access& access) {
  const auto sentence = [&](Text& out) {
    out << verb_of(access) << "a guard page at " << Hex{access.address} << ", with no object near";
  };
  halt({"heap-overflow", sentence, access.address, {}, {}, access.instruction});
}

void use_after_free(const Access& access, const Object& object, const History& history) {
  describe_use(halt, access, object, history);
  __builtin_unreachable();
}

void write_after_free(uintptr_t address, const Object& object) {
  const auto sentence = [&](Text& out) {
    out << "something wrote to " << Position{address, object} << "freed " << object;
  };
  halt({"write-after-free", sentence, address, object});
}

void uninitialised_pointer(uintptr_t pointer, uintptr_t instruction) {
  const auto sentence = [&](Text& out) {
    out << (instruction != 0 ? "use of " : "free of ") << Hex{pointer}
        << ", which was read from uninitialised heap memory";
  };
  halt({"uninitialised-pointer", sentence, pointer, {}, {}, instruction});
}

void survivable::damaged_canary(uintptr_t address, const Object& object, const History& history,
                                const std::optional<Object>& suspect) {
  describe_canary(halt_or_go_on, address, object, history, suspect);
}

void survivable::guard_page_access(const Access& access, const Object& nearest,
                                   const History& history) {
  describe_guard(halt_or_go_on, access, nearest, history);
}

void survivable::use_after_free(const Access& access, const Object& object,
                                const History& history) {
  describe_use(halt_or_go_on, access, object, history);
}

}  // namespace cling::report
