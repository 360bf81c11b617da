// Makes each kind of operator new fail, and prints what happened. It is a program or an extension.
#include <cstdint>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

namespace {

volatile std::size_t impossible = SIZE_MAX / 2;
int handler_calls;

template <class Allocate>
void attempt(const char* name, Allocate allocate) {
  handler_calls = 0;
  std::set_new_handler([] {
    if (++handler_calls == 2) std::set_new_handler(nullptr);
  });
  const char* outcome;
  try {
    outcome = allocate() ? "succeeded" : "null";
  } catch (const std::bad_alloc&) {
    outcome = "bad_alloc";
  }
  std::printf("%s: %s after %d handler calls\n", name, outcome, handler_calls);
}

}  // namespace

extern "C" void run_extension() {
  try {
    throw std::runtime_error(std::string(40, 'x'));
  } catch (const std::exception& error) {
    std::printf("caught %zu characters\n", std::string(error.what()).size());
  }
  attempt("new", [] { return operator new(impossible); });
  attempt("new[]", [] { return operator new[](impossible); });
  attempt("aligned", [] { return operator new(impossible, std::align_val_t{64}); });
  attempt("nothrow", [] { return operator new(impossible, std::nothrow); });
}

int main() { run_extension(); }
