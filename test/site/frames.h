// Looks at the frames of functions that call their argument.
#pragma once

#include <execinfo.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "site/code.h"
#include "site/stack.h"

extern "C" {
using Callee = void();
using Caller = void(Callee*);
// Each processor's frame_rule_test.cpp has these, among others.
Caller plain_frame, frame_without_entry, plain_frame_without_entry, sized_frame_without_entry,
    frame_with_200_returns;
}

namespace cling::site {

inline std::function<void(Frame)> action;
inline void act() { action(CLING_CALLER()); }

inline FrameRule rule_of(Caller* caller) {
  FrameRule rule;
  action = [&](Frame frame) {
    CodeReader code;
    rule = learn_frame_rule(code, frame.return_address());
  };
  caller(act);
  return rule;
}

inline std::vector<uintptr_t> captured(Frame frame, size_t limit = 64) {
  std::vector<uintptr_t> buffer(limit);
  buffer.resize(capture_stack(frame, buffer).size());
  return buffer;
}

// By GCC's unwinder.
inline std::vector<uintptr_t> true_stack(Frame frame) {
  std::array<void*, 64> buffer{};
  std::vector<uintptr_t> stack;
  for (void* address : std::span(buffer.data(), backtrace(buffer.data(), buffer.size())))
    if (!stack.empty() || address_of(address) == frame.return_address())
      stack.push_back(address_of(address));
  return stack;
}

}  // namespace cling::site
