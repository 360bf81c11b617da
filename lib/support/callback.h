#pragma once

#include <utility>

namespace cling {

template <class Signature>
class Callback;

// Refers to a lambda for the length of a call. Unlike std::function it never allocates.
template <class Result, class... Arguments>
class Callback<Result(Arguments...)> {
 public:
  template <class Function>
  Callback(const Function& function)  // NOLINT(google-explicit-constructor)
      : function_(&function), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(function_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace cling
