// Counts the calls that reach the replaced operator new and operator delete.
#pragma once

#include <cstddef>

inline std::size_t own_news, own_deletes;
