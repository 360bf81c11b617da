#pragma once

namespace cling {

// Whether `object` may be from the process's malloc, when that is not ours.
bool is_foreign(const void* object);

}  // namespace cling
