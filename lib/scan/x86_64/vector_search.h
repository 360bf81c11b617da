// Filter::search with vector instructions. It returns the few words that it left over.
#pragma once

#include "scan/filter.h"

namespace cling::scan {

Words search_with(os::Vectors vectors, Filter::View filter, Words words,
                  Callback<void(uintptr_t)> found);

}  // namespace cling::scan
