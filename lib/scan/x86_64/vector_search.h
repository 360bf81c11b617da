// Filter::search for each set of vector instructions. Each returns the few words that it left over.
#pragma once

#include "scan/filter.h"

namespace cling::scan {

Words search_with_avx2(Filter::View filter, Words words, Callback<void(uintptr_t)> found);
Words search_with_avx512(Filter::View filter, Words words, Callback<void(uintptr_t)> found);

}  // namespace cling::scan
