// A large supply of allocation sites. Each asks for one constant size, as `new T` does.
#pragma once

#include <cstddef>

inline constexpr size_t kSiteCount = 10000;

constexpr size_t size_of_site(size_t site) { return 16 + site % 8 * 16; }

// A site stores its object instead of returning it, so it is not itself a wrapper.
using Site = void (*)(void** out);
extern "C" const Site kSites[kSiteCount];
