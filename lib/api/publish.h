#pragma once

namespace cling {

// Completes the record of support/layout.h, once the mode has started.
void publish_layout(bool has_instrumented_code);

}  // namespace cling
