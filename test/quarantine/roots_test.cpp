// Wherever the program keeps a dangling pointer, its address stays out of use until it is dropped.
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

#include "quarantine/dangling.h"

namespace cling {
namespace {

using Body = std::function<void()>;

// Keeps the only pointer to an address while `body` runs, and then drops it.
using Hold = void (*)(Hidden address, const Body& body);

void hold_at(volatile void* place, Hidden address, const Body& body) {
  address.plant(place);
  body();
  *static_cast<volatile uintptr_t*>(place) = 0;
}

void on_stack(Hidden address, const Body& body) {
  uintptr_t local = 0;
  hold_at(&local, address, body);
}

void in_global(Hidden address, const Body& body) {
  static uintptr_t global;
  hold_at(&global, address, body);
}

void in_thread_local(Hidden address, const Body& body) {
  thread_local uintptr_t per_thread;
  hold_at(&per_thread, address, body);
}

// Freeing the holder is what drops the pointer.
template <size_t kSize>
void in_heap(Hidden address, const Body& body) {
  char* holder = static_cast<char*>(std::malloc(kSize));
  address.plant(holder + kSize - sizeof(void*));
  body();
  std::free(holder);
}

template <int kSharing, int kProtection>
void in_mapping(Hidden address, const Body& body) {
  void* page = mmap(nullptr, 4 * kKiB, PROT_READ | PROT_WRITE, kSharing | MAP_ANONYMOUS, -1, 0);
  address.plant(page);
  ASSERT_EQ(mprotect(page, 4 * kKiB, kProtection), 0);
  body();
  munmap(page, 4 * kKiB);
}

void on_suspended_coroutine(Hidden address, const Body& body) {
  static Hidden held;
  static ucontext_t home, away;
  held = address;
  std::vector<char> stack(64 * kKiB);
  getcontext(&away);
  away.uc_stack = {stack.data(), 0, stack.size()};
  away.uc_link = &home;
  makecontext(&away, [] { on_stack(held, [] { swapcontext(&away, &home); }); }, 0);
  swapcontext(&home, &away);
  body();
  swapcontext(&home, &away);
  home = away = {};
}

void on_alternate_stack(Hidden address, const Body& body) {
  static Body handle;
  handle = [&] { on_stack(address, body); };
  std::vector<char> memory(128 * kKiB);
  stack_t stack{memory.data(), 0, memory.size()};
  struct sigaction action{};
  action.sa_handler = [](int) { handle(); };
  action.sa_flags = SA_ONSTACK;
  ASSERT_EQ(sigaltstack(&stack, nullptr) | sigaction(SIGUSR1, &action, nullptr), 0);
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);
  ASSERT_EQ(raise(SIGUSR1), 0);
  stack.ss_flags = SS_DISABLE;
  sigaltstack(&stack, nullptr);
}

struct Handshake {
  std::atomic<bool> ready = false;
  std::atomic<bool> done = false;
};

// The thread blocks every signal. Its stack goes with it, because glibc would keep one of its own,
// with the registers that a stop has saved there.
void beside_thread(const std::function<void(Handshake&)>& hold, const Body& body) {
  Handshake handshake;
  Body run = [&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    hold(handshake);
  };
  std::vector<char> stack(128 * kKiB);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread{};
  const auto start = [](void* erased) -> void* { return (*static_cast<Body*>(erased))(), nullptr; };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &run), 0);
  while (!handshake.ready) std::this_thread::yield();
  body();
  handshake.done = true;
  handshake.done.notify_one();
  pthread_join(thread, nullptr);
}

template <Hold kHold>
void of_other_thread(Hidden address, const Body& body) {
  const auto hold = [address](Handshake& handshake) {
    kHold(address, [&] {
      handshake.ready = true;
      handshake.done.wait(false);
    });
  };
  beside_thread(hold, body);
}

void in_register_of_other_thread(Hidden address, const Body& body) {
  const auto hold = [address](Handshake& handshake) {
    hold_flipped(address.bits(), handshake.ready, handshake.done);
  };
  beside_thread(hold, body);
}

struct Root {
  const char* name;
  Hold hold;
};

class DanglingPointer : public testing::TestWithParam<Root> {
 protected:
  static void expect_reuse_only_once_dropped(size_t size, size_t offset,
                                             Victim::Neighbours neighbours) {
    Victim victim(size, neighbours);
    GetParam().hold(victim.address + offset, [&] {
      victim.free();
      EXPECT_FALSE(victim.comes_back());
    });
    EXPECT_TRUE(victim.comes_back());
  }
};

// The sizes fill a slot, take a slot of several pages, and fill a range.
TEST_P(DanglingPointer, KeepsItsAddressOutOfUseUntilDropped) {
  using enum Victim::Neighbours;
  for (const size_t size : {size_t{64}, 20 * kKiB, 256 * kKiB}) {
    for (const size_t offset : {size_t{0}, size / 2 + 1, size}) {
      SCOPED_TRACE(testing::Message() << "offset " << offset << " of " << size);
      expect_reuse_only_once_dropped(size, offset, kFreed);
      expect_reuse_only_once_dropped(size, offset, kLive);
    }
  }
  EXPECT_EQ(statistics().failed_scans, 0U);
}

INSTANTIATE_TEST_SUITE_P(
    , DanglingPointer,
    testing::Values(Root{"Stack", on_stack}, Root{"Global", in_global},
                    Root{"ThreadLocal", in_thread_local}, Root{"SmallObject", in_heap<24>},
                    Root{"LargeObject", in_heap<3 * kMiB>},
                    Root{"PrivateMapping", in_mapping<MAP_PRIVATE, PROT_READ | PROT_WRITE>},
                    Root{"SharedMapping", in_mapping<MAP_SHARED, PROT_READ | PROT_WRITE>},
                    Root{"ReadOnlyMapping", in_mapping<MAP_PRIVATE, PROT_READ>},
                    Root{"SuspendedCoroutine", on_suspended_coroutine},
                    Root{"OtherThreadsStack", of_other_thread<on_stack>},
                    Root{"OtherThreadsLocal", of_other_thread<in_thread_local>},
                    Root{"OtherThreadsAlternateStack", of_other_thread<on_alternate_stack>},
                    Root{"OtherThreadsRegister", in_register_of_other_thread}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace cling
