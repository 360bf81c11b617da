#include "report/bad_free.h"

namespace cling::report {
namespace {

std::string_view name_of(Operation operation) {
  switch (operation) {
    case Operation::kRealloc:
      return "realloc";
    case Operation::kUsableSize:
      return "malloc_usable_size";
    default:
      return "free";
  }
}

void describe(void (*end)(const Error&), Operation operation, uintptr_t address,
              const std::optional<Object>& holder, const History& history) {
  const bool is_foreign = !holder || address < holder->address;
  const bool is_freed = !is_foreign && address == holder->address;
  const std::string_view kind = !is_freed                             ? "invalid-free"
                                : operation == Operation::kUsableSize ? "use-after-free"
                                                                      : "double-free";
  const auto sentence = [&](Text& out) {
    out << name_of(operation) << " of ";
    if (is_foreign)
      out << Hex{address} << ", which did not come from this heap";
    else if (is_freed)
      out << "the " << *holder << ", which is already free";
    else
      out << Hex{address} << ", which is " << address - holder->address
          << " bytes from the start of the " << *holder;
  };
  end({kind, sentence, address, is_foreign ? std::nullopt : holder,
       is_freed ? history : History()});
}

}  // namespace

void bad_pointer(Operation operation, uintptr_t address, const std::optional<Object>& holder,
                 const History& history) {
  describe(halt, operation, address, holder, history);
  __builtin_unreachable();
}

void double_free(Operation operation, const Object& object) {
  bad_pointer(operation, object.address, object);
}

void wrong_size(const Object& object, size_t stated) {
  const auto sentence = [&](Text& out) {
    out << "free of the " << object << " with the size " << stated;
  };
  halt({"invalid-free", sentence, object.address, object});
}

void wrong_alignment(const Object& object, size_t asked, size_t stated) {
  const auto sentence = [&](Text& out) {
    out << "free of the " << object << ", which is aligned to " << asked << ", with the alignment "
        << std::max(stated, alignof(std::max_align_t));
  };
  halt({"invalid-free", sentence, object.address, object});
}

void mismatched_free(std::string_view releaser, const Object& object, Sentence difference,
                     const History& history) {
  const auto sentence = [&](Text& out) {
    difference(out << releaser << " of the " << object << ", which ");
  };
  halt_or_go_on({"mismatched-free", sentence, object.address, object, history});
}

void survivable::bad_pointer(Operation operation, uintptr_t address,
                             const std::optional<Object>& holder, const History& history) {
  describe(halt_or_go_on, operation, address, holder, history);
}

}  // namespace cling::report
