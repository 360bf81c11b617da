#pragma once

// For a zeroed variable of a page or so, or more, of which a short run touches little. The linker
// puts these after all other variables, which then share a few pages, and so a few page faults.
#define CLING_SPARSE [[gnu::section(".bss.sparse")]]
