// allocate CASE ROUNDS: allocates and frees batches of small objects, in one of several ways.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

struct Element {
  int value;
};

struct Node {
  Node* next;
  long words[5];
};

volatile size_t length = 40;

[[gnu::noinline]] void* checked_malloc(size_t size) {
  void* object = std::malloc(size);
  if (object == nullptr) std::abort();
  return object;
}

template <class Make>
[[gnu::noinline]] void churn(long rounds, Make make) {
  static std::array<void* volatile, 100> batch;
  for (long round = 0; round < rounds; ++round) {
#pragma nounroll
    for (auto& object : batch) object = make();
    for (auto& object : batch) std::free(object);
  }
}

}  // namespace

int main(int count, char** words) {
  const std::string_view way = count == 3 ? words[1] : "";
  const long rounds = count == 3 ? std::atol(words[2]) : 0;
  if (way == "malloc") {
    churn(rounds, [] { return std::malloc(sizeof(Node)); });
  } else if (way == "new") {
    churn(rounds, [] { return new Node; });
  } else if (way == "array") {
    churn(rounds, [] { return std::malloc(length * sizeof(Element)); });
  } else if (way == "typed") {
    churn(rounds, [turn = size_t{0}]() mutable {
      return static_cast<Element*>(std::malloc((length + ++turn % 4 * 8) * sizeof(Element)));
    });
  } else if (way == "bytes") {
    churn(rounds, [] { return std::malloc(length); });
  } else if (way == "wrapper") {
    churn(rounds, [] { return checked_malloc(length); });
  } else {
    std::fputs("usage: allocate malloc|new|array|typed|bytes|wrapper ROUNDS\n", stderr);
    return 2;
  }
}
