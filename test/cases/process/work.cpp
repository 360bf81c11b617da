#include "process/work.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <utility>

#include STUB_HEADER

namespace {

template <size_t N>
OPAQUE void* wrapper(size_t size, Hook hook) {
  DISTINCT(N);
  void* p = must(malloc(size));
  if (hook) hook(p);
  return p;
}

template <size_t... N>
constexpr auto wrapper_table(std::index_sequence<N...>) {
  return std::array<Wrapper, sizeof...(N)>{wrapper<N>...};
}

}  // namespace

Wrapper next_wrapper() {
  static constexpr auto kWrappers = wrapper_table(std::make_index_sequence<1024>());
  static std::atomic<size_t> used;
  return kWrappers[used++ % kWrappers.size()];
}

void work() {
  exercise([call = next_wrapper()](size_t size) { return call(size, nullptr); });
  free(must(realloc(must(calloc(1, 200)), 300 * KIB)));
}

void work_a_lot() {
  for (int i = 0; i < 200; i++) work();
}

pthread_t start(void* (*body)(void*), size_t stack_size) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  int error = pthread_attr_setstacksize(&attributes, stack_size);
  if (!error) error = pthread_create(&thread, &attributes, body, nullptr);
  CHECK(!error, "cannot start a thread with a %zu-byte stack: %s", stack_size, strerror(error));
  pthread_attr_destroy(&attributes);
  return thread;
}

void* join(pthread_t thread) {
  void* result;
  CHECK(pthread_join(thread, &result) == 0, "cannot join a thread");
  return result;
}

void* work_in_thread(void*) {
  work();
  return nullptr;
}

void work_from_generated_code() {
  for (uint64_t junk : {0ul, 8ul, 0x7000ul, 0x7ffffffff000ul, 0xdeadbeefdeadbeeful}) {
    auto* page = static_cast<char*>(
        mmap(nullptr, 4 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK(page != MAP_FAILED, "setup: cannot map a page");
    memcpy(page, kStub, sizeof kStub);
    memcpy(page + kJunkOffset, &junk, sizeof junk);
    __builtin___clear_cache(page, page + sizeof kStub);
    CHECK(mprotect(page, 4 * KIB, PROT_READ | PROT_EXEC) == 0, "setup: cannot run generated code");
    auto stub = reinterpret_cast<void* (*)(size_t, Hook, void*)>(page);
    for (void* target : {reinterpret_cast<void*>(malloc), reinterpret_cast<void*>(next_wrapper())})
      for (int i = 0; i < 20; i++)
        exercise([=](size_t size) { return stub(size, nullptr, target); });
  }
}
