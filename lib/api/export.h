#pragma once

// Everything else in the library is hidden.
#define CLING_EXPORT [[gnu::visibility("default")]]

// For a function of another library's. Weak, so that a program with a definition of its own can
// link the static library. For the same reason the runtime never calls one by that name.
#define CLING_INTERPOSER extern "C" [[gnu::weak, gnu::visibility("default")]]
