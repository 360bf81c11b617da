// What a random layout costs the program itself: the time to follow a list through objects in the
// order of their making, under whatever allocator is preloaded. The allocator's own time is left
// out.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

constexpr size_t kHeapBytes = size_t{96} << 20;

struct Node {
  Node* next;
};

template <size_t kSize>
void print_row() {
  constexpr size_t kCount = kHeapBytes / kSize;
  Node* first = nullptr;
  Node** link = &first;
  for (size_t made = 0; made < kCount; ++made) {
    *link = static_cast<Node*>(std::calloc(1, kSize));
    if (*link == nullptr) std::perror("calloc"), std::exit(1);
    link = &(*link)->next;
  }
  double fastest = 1e9;
  for (int walk = 0; walk < 5; ++walk) {
    const std::clock_t start = std::clock();
    for (const volatile Node* node = first; node != nullptr;) node = node->next;
    fastest = std::min(fastest, 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::printf("| %zu | %.1f |\n", kSize, fastest / kCount);
}

}  // namespace

int main() {
  std::puts("| Bytes | ns for each object |\n|---:|---:|");
  print_row<24>();
  print_row<72>();
  print_row<136>();
}
