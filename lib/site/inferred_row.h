// For code without unwind tables, such as all of musl: what its row would say, judging by how the
// function goes on to return.
#pragma once

#include <cstdint>
#include <optional>

#include "site/code_reader.h"
#include "site/unwind_row.h"

namespace cling::site {

// `address` is a return address, or else that of an interrupted instruction. Nothing if no path
// shows the way back. The row names no function.
std::optional<UnwindRow> infer_row(CodeReader& code, uintptr_t address, bool is_return_address);

}  // namespace cling::site
