// forms FORM COUNT: allocates and frees one object again and again, with one form of request.
#include <cstdlib>
#include <new>
#include <string_view>

namespace {

void* volatile object;
volatile size_t size = 40;

// The first object stays live, as most objects in a real program have live neighbours.
template <class Allocate, class Release>
void repeat(long count, Allocate allocate, Release release) {
  for (long turn = 0; turn < count; ++turn) {
    object = allocate();
    if (turn > 0) release(object);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  const std::string_view form = argv[1];
  const long count = std::strtol(argv[2], nullptr, 10);
  constexpr std::align_val_t kLine{64};
  const auto destroy = [](void* old) { operator delete(old); };
  const auto destroy_aligned = [=](void* old) { operator delete(old, kLine); };
  if (form == "new") {
    repeat(count, [] { return operator new(48); }, destroy);
  } else if (form == "nothrow") {
    repeat(count, [] { return operator new(48, std::nothrow); }, destroy);
  } else if (form == "aligned_as_usual") {
    repeat(count, [] { return operator new(48, std::align_val_t{8}); }, destroy);
  } else if (form == "aligned") {
    repeat(count, [=] { return operator new(48, kLine); }, destroy_aligned);
  } else if (form == "aligned_nothrow") {
    repeat(count, [=] { return operator new(48, kLine, std::nothrow); }, destroy_aligned);
  } else if (form == "aligned_alloc") {
    repeat(count, [] { return std::aligned_alloc(64, 128); }, std::free);
  } else if (form == "realloc") {
    repeat(count, [] { return std::realloc(std::malloc(16), size); }, std::free);
  } else {
    return EXIT_FAILURE;
  }
}
