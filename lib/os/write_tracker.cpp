#include "os/write_tracker.h"

#include <fcntl.h>

#include <utility>

#include "os/emulator.h"
#include "os/threads.h"

namespace cling::os {
namespace {

// The requests of userfaultfd, which musl's headers lack.
template <size_t kWords>
bool request(int faults, unsigned long number, std::array<uint64_t, kWords> words) {
  return system_call(SYS_ioctl, faults, number, address_of(words.data())) == 0;
}

constexpr unsigned kApi = 0xaa;
constexpr unsigned long kHandshake = _IOWR(kApi, 0x3f, uint64_t[3]);
constexpr unsigned long kRegister = _IOWR(kApi, 0x00, uint64_t[4]);
constexpr unsigned long kUnregister = _IOR(kApi, 0x01, uint64_t[2]);
constexpr unsigned long kProtect = _IOWR(kApi, 0x06, uint64_t[3]);
// With this it needs no privilege. The kernel's own writes leave their marks all the same.
constexpr uintptr_t kUserModeOnly = 1;
constexpr uint64_t kAsynchronous = 1 << 15;
constexpr uint64_t kForWrites = 1 << 1;

}  // namespace

bool WriteTracker::Held::hold(long opened) {
  if (opened < 0) return false;
  // Away from the numbers that a program expects to get next, and within the smallest table of
  // descriptors: to grow that, the kernel waits some milliseconds.
  constexpr long kLowest = 48;
  const long moved =
      opened < kLowest ? system_call(SYS_fcntl, opened, F_DUPFD_CLOEXEC, kLowest) : -1;
  if (moved >= 0) close_descriptor(static_cast<int>(opened));
  descriptor = static_cast<int>(moved >= 0 ? moved : opened);
  const std::optional<FileFacts> found = facts_of(descriptor);
  if (!found) close_descriptor(std::exchange(descriptor, -1));
  facts = found.value_or(FileFacts());
  return found.has_value();
}

bool WriteTracker::Held::is_ours() const {
  const std::optional<FileFacts> found = descriptor < 0 ? std::nullopt : facts_of(descriptor);
  return found && found->is_same_file(facts);
}

bool WriteTracker::open() {
  close();
  faults_ = pagemap_ = {};
  process_ = process_id();
  if (!host().is_emulator &&
      pagemap_.hold(system_call(SYS_openat, static_cast<uintptr_t>(AT_FDCWD),
                                address_of("/proc/thread-self/pagemap"), O_RDONLY | O_CLOEXEC)) &&
      PageQuery().submit(pagemap_.descriptor) == 0 &&
      faults_.hold(system_call(SYS_userfaultfd, O_CLOEXEC | kUserModeOnly)) &&
      request<3>(faults_.descriptor, kHandshake, {kApi, kAsynchronous}))
    return true;
  close();
  return false;
}

// A child's copies would act on the memory of its parent.
bool WriteTracker::is_intact() const {
  return faults_.is_ours() && pagemap_.is_ours() && process_ == process_id();
}

// The child of a vfork closes its copies, and must leave the numbers for its parent.
void WriteTracker::close() {
  for (Held* held : {&faults_, &pagemap_}) {
    if (held->descriptor < 0) continue;
    if (held->is_ours()) close_descriptor(held->descriptor);
    if (process_ == process_id()) held->descriptor = -1;
  }
}

std::optional<uintptr_t> WriteTracker::first_untracked(Extent pages) const {
  PageQuery::Region first{};
  const long count = PageQuery{.pages = pages,
                               .regions = &first,
                               .region_count = 1,
                               .most_pages = 1,
                               .inverted = PageQuery::kIsTracked,
                               .all_of = PageQuery::kIsTracked,
                               .reported = PageQuery::kIsTracked}
                         .submit(pagemap_.descriptor);
  if (count < 0) return std::nullopt;
  return count == 0 ? pages.end : first.extent.begin;
}

bool WriteTracker::track(Extent pages) const {
  return request<4>(faults_.descriptor, kRegister, {pages.begin, pages.size(), kForWrites});
}

void WriteTracker::untrack(Extent pages) const {
  request<2>(faults_.descriptor, kUnregister, {pages.begin, pages.size()});
}

std::optional<std::span<const PageQuery::Region>> WriteTracker::take(Extent& rest,
                                                                     bool only_written) {
  PageQuery query{.flags = PageQuery::kReset,
                  .pages = rest,
                  .regions = regions_.data(),
                  .region_count = regions_.size(),
                  .most_pages = kMostPages,
                  .inverted = PageQuery::kIsZeroPage,
                  .all_of = PageQuery::kIsZeroPage | (only_written ? PageQuery::kIsWritten : 0),
                  .any_of = PageQuery::kIsPresent | PageQuery::kIsSwapped,
                  .reported = PageQuery::kIsPresent};
  const long count = query.submit(pagemap_.descriptor);
  if (count < 0 || query.walk_end <= rest.begin) return std::nullopt;
  rest.begin = query.walk_end;
  return std::span(regions_).first(static_cast<size_t>(count));
}

bool WriteTracker::give_back(Extent pages) const {
  return request<3>(faults_.descriptor, kProtect, {pages.begin, pages.size()});
}

}  // namespace cling::os
