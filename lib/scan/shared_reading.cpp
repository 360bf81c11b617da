#include "scan/shared_reading.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "os/context.h"
#include "scan/threads.h"

namespace cling::scan {
namespace {

constexpr size_t kLargestPiece = 256 * kKiB;
// Less is read before a sleeping thread is awake.
constexpr size_t kWorthSharing = 2 * kMiB;

}  // namespace

SharedReading::SharedReading(Target& target, const Filter& filter)
    : target_(target),
      filter_(filter),
      is_shared_(target.is_concurrent() && stopped_thread_count() != 0) {}

void SharedReading::add(Extent pages) {
  if (!is_shared_) {
    bytes_read_ += read(pages);
    return;
  }
  while (!pages.empty()) {
    if (count_ == pieces_.size()) finish();
    const Extent piece = pages.within({pages.begin, align_up(pages.begin + 1, kLargestPiece)});
    pieces_[count_++] = piece;
    waiting_bytes_ += piece.size();
    pages.begin = piece.end;
  }
}

size_t SharedReading::finish() {
  std::atomic<size_t> next = 0;
  std::atomic<size_t> total = 0;
  const auto job = [&] {
    const os::AllKeysOpen keys;
    [[maybe_unused]] const os::TagsIgnored tags{};
    size_t bytes = 0;
    for (size_t index = next++; index < count_; index = next++) bytes += read(pieces_[index]);
    total += bytes;
  };
  std::exchange(waiting_bytes_, 0) >= kWorthSharing ? share_among_stopped(job) : job();
  count_ = 0;
  return bytes_read_ += total;
}

size_t SharedReading::read(Extent pages) const {
  size_t bytes = 0;
  target_.for_each_live_part(pages, [&](Extent part) {
    const Words words = words_of(part);
    filter_.search(words, [&](uintptr_t address) { target_.mark(address); });
    bytes += words.size_bytes();
  });
  return bytes;
}

}  // namespace cling::scan
