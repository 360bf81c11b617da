#include "heap/validate.h"

namespace {

[[gnu::destructor]] void validate_at_exit() { cling::heap::validate(); }

}  // namespace
