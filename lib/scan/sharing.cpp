#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "os/mangled.h"
#include "os/threads.h"
#include "scan/stopped.h"
#include "scan/threads.h"

namespace cling::scan {
namespace {

constexpr size_t kMostHelpers = 16;
constexpr size_t kStackForJob = 20 * kKiB;

// Written by the stopping thread while there is no seat.
constinit os::Mangled<const Callback<void()>*> current_job;
// How many more helpers may start it, and how many have finished it.
constinit std::atomic<uint32_t> seats = 0;
constinit std::atomic<uint32_t> finished = 0;
// Changes whenever there is news for the threads that can help.
constinit std::atomic<uint32_t> news = 0;

// Any other stack may be a fibre's, whatever lies around it.
bool has_room_for_job() {
  if (os::own_record == nullptr) return false;
  const Extent stack = os::own_record->signal_stack();
  return Extent{stack.begin + kStackForJob + kKiB, stack.end}.contains(os::stack_pointer());
}

bool take_seat() {
  uint32_t left = seats;
  while (left != 0 && !seats.compare_exchange_weak(left, left - 1)) continue;
  return left != 0;
}

// The addresses that a job has handled must be no roots.
[[gnu::noinline]] void wipe_frames_of_job() {
  std::array<std::byte, kStackForJob> frames;
  explicit_bzero(frames.data(), frames.size());
}

}  // namespace

void wait_and_help(uint32_t round) {
  if (!has_room_for_job()) {
    while (os::stop_round == round) os::wait_while(os::stop_round, round);
    return;
  }
  for (uint32_t seen = news; os::stop_round == round; seen = news) {
    if (take_seat()) {
      (*current_job.load())();
      wipe_frames_of_job();
      ++finished;
      os::wake_all(finished);
    }
    os::wait_while(news, seen);
  }
}

void dismiss_helpers() {
  ++news;
  os::wake_all(news);
}

// It waits for no helper that has yet to start.
void share_among_stopped(Callback<void()> job) {
  if (os::stop_round % 2 == 0) return job();
  const auto wanted = static_cast<uint32_t>(std::min(os::usable_processors() - 1, kMostHelpers));
  current_job.store(&job);
  finished = 0;
  seats = wanted;
  ++news;
  if (wanted != 0) os::wake(news, wanted);
  gather_in_handler(wanted);
  job();
  const uint32_t started = wanted - seats.exchange(0);
  for (uint32_t seen = finished; seen != started; seen = finished) os::wait_while(finished, seen);
}

}  // namespace cling::scan
