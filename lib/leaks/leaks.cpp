#include "leaks/leaks.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "leaks/groups.h"
#include "leaks/search.h"
#include "os/context.h"
#include "os/other_stack.h"
#include "os/process.h"
#include "os/threads.h"

namespace cling::leaks {
namespace {

constexpr size_t kStackSize = 256 * kKiB;
constexpr int kAttempts = 3;
constexpr int kMostConfirmations = 5;
// Confirmations after the first are made only within this time.
constexpr uint64_t kPatienceMilliseconds = 2000;

constexpr std::string_view kNoMemory = "there is no memory for a list of the objects";
constexpr std::string_view kScanFailed =
    "the scan failed. It needs /proc, free descriptors, and every thread to stop for a signal";

constinit os::Lock check_lock;
// That lock guards these. The second is for a forked child.
constinit bool has_forked_among_threads = false;
constinit bool has_lost_threads = false;

void pause(int milliseconds) {
  for (; milliseconds > 0; --milliseconds) os::sleep_a_millisecond();
}

class Check {
 public:
  explicit Check(const Setting& setting) : setting_(setting) {}

  std::optional<report::LeakTotals> run() {
    if (!search_and_confirm() || !gather()) return std::nullopt;
    // Only a scan can tell what the suppressed objects point to.
    const bool needs_another =
        groups_->totals().suppressed.objects != 0 && !groups_->leaks().empty();
    if (needs_another && !(search() && gather())) return std::nullopt;
    for (const report::Leak& leak : groups_->leaks()) report::list(leak);
    return groups_->totals();
  }

 private:
  // A thread that is stopped inside malloc or free may know its object only by a slot's number. So
  // an object must stay unreachable while the threads have their turn.
  bool search_and_confirm() {
    const uint64_t deadline = os::coarse_milliseconds() + kPatienceMilliseconds;
    if (!search()) return false;
    for (int round = 0; round < kMostConfirmations; ++round) {
      if (!latest_->had_other_threads() ||
          std::ranges::none_of(latest_->objects(), &Object::is_leaked) ||
          (round > 0 && os::coarse_milliseconds() > deadline))
        break;
      pause(1 << round);
      if (!search()) return false;
    }
    return true;
  }

  bool search() {
    // It has addresses of leaks.
    groups_.reset();
    std::optional<Search>& next = searches_[count_++ % searches_.size()];
    Search::Result result = Search::Result::kScanFailed;
    for (int attempt = 0; attempt < kAttempts && result == Search::Result::kScanFailed; ++attempt)
      result = next.emplace(setting_, latest_).run();
    latest_ = &*next;
    if (result == Search::Result::kDone) return true;
    say_unchecked(result == Search::Result::kNoMemory ? kNoMemory : kScanFailed);
    return false;
  }

  bool gather() {
    if (groups_.emplace().gather(setting_.mode, latest_->objects())) return true;
    say_unchecked(kNoMemory);
    return false;
  }

  const Setting& setting_;
  std::array<std::optional<Search>, 2> searches_;
  size_t count_ = 0;
  const Search* latest_ = nullptr;
  std::optional<Groups> groups_;
};

}  // namespace

std::optional<report::LeakTotals> check(Mode& mode, bool is_exiting) {
  const int saved_errno = errno;
  const Caller caller = find_caller(is_exiting);
  const os::Hold hold(check_lock);
  std::optional<report::LeakTotals> totals;
  // The addresses of leaks must not stay on the caller's stack or in its registers, where they
  // would hide their objects from the next check.
  if (Mapped<std::byte> stack; stack.make(kStackSize)) {
    const Setting setting{mode, caller, stack.pages(), !has_lost_threads};
    os::call_on_stack_with_signals(stack.pages().end, [&] { totals = Check(setting).run(); });
    os::clear_vector_registers();
  } else {
    say_unchecked(kNoMemory);
  }
  errno = saved_errno;
  return totals;
}

void say_unchecked(std::string_view reason) {
  report::warn([&](Text& out) { out << "cannot check for leaks: " << reason; });
}

void prepare_fork() {
  check_lock.lock_for_fork();
  has_forked_among_threads = true;
}

void finish_fork(bool is_child) {
  if (is_child && has_forked_among_threads) has_lost_threads = true;
  check_lock.unlock_after_fork();
}

}  // namespace cling::leaks
