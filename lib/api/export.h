#pragma once

// Everything else in the library is hidden.
#define CLING_EXPORT [[gnu::visibility("default")]]
