#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <thread>
#include <vector>

#include "os/lock.h"
#include "os/pages.h"
#include "os/process.h"
#include "os/thread_life.h"

namespace cling::os {
namespace {

bool another_thread_can_take(Lock& lock) {
  bool taken = false;
  std::thread([&] {
    taken = lock.try_lock();
    if (taken) lock.unlock();
  }).join();
  return taken;
}

// No bytes may make it wait, whether the kernel takes them for a time limit or for its word.
TEST(Pages, QuestionAboutAPageNeverWaits) {
  const Extent page = reserve(page_size());
  EXPECT_FALSE(is_readable(page.begin));
  ASSERT_TRUE(open(page));
  for (const timespec bytes : {timespec{1 << 25, 0}, {1 << 25, 0xc11a6f06}, {0, 0}, {-1, -1}}) {
    pointer_to<timespec>(page.end)[-1] = bytes;
    EXPECT_TRUE(is_readable(page.end - 1));
  }
  EXPECT_FALSE(is_readable(page.end));
  EXPECT_FALSE(is_readable(0));
}

TEST(Lock, AdmitsOneThreadAtATimeAndWakesSleepers) {
  Lock lock;
  int count = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < 5000; ++turn) {
        const Hold hold(lock);
        if (++count % 1000 == 0) usleep(500);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, 40'000);
}

TEST(Lock, OnlyTheForkingThreadPassesThrough) {
  Lock lock;
  // This also makes the process one that has had threads.
  EXPECT_TRUE(another_thread_can_take(lock));
  lock.lock_for_fork();
  {
    const Hold hold(lock);
  }
  EXPECT_FALSE(another_thread_can_take(lock));
  const pid_t child = fork();
  lock.unlock_after_fork();
  if (child == 0) _exit(lock.try_lock() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(another_thread_can_take(lock));
}

TEST(Extent, RoundsInwardAndOutward) {
  EXPECT_EQ((Extent{1, 47}.inner(16)), (Extent{16, 32}));
  EXPECT_EQ((Extent{1, 47}.outer(16)), (Extent{0, 48}));
  EXPECT_EQ((Extent{17, 30}.inner(16)).size(), 0U);
}

TEST(Pages, ReservationIsInaccessibleUntilOpened) {
  const Extent pages = reserve(1);
  ASSERT_EQ(pages.size(), page_size());
  EXPECT_FALSE(is_readable(pages.begin));
  ASSERT_TRUE(open(pages));
  EXPECT_TRUE(is_readable(pages.begin));
  EXPECT_TRUE(is_readable(pages.end - 1));
  EXPECT_FALSE(is_readable(pages.end));
  cancel_reservation(pages);
  EXPECT_FALSE(is_readable(pages.begin));
}

TEST(Pages, DiscardSaysWhetherAllNowReadsAsZero) {
  const Extent pages = reserve(2 * page_size());
  ASSERT_TRUE(open(pages));
  const std::span bytes(pointer_to<volatile char>(pages.begin), pages.size());
  bytes.front() = 1;
  bytes.back() = 1;
  EXPECT_FALSE(discard({pages.begin + 1, pages.end}));
  EXPECT_EQ(bytes.front() - bytes.back(), 1);
  EXPECT_TRUE(discard(pages));
  EXPECT_EQ(+bytes.front(), 0);
  cancel_reservation(pages);
}

TEST(Process, VariableIsFoundByItsWholeName) {
  setenv("CLING_TEST_LONGER", "wrong", 1);
  EXPECT_EQ(trusted_environment_variable("CLING_TEST"), std::nullopt);
  setenv("CLING_TEST", "a=b", 1);
  EXPECT_EQ(trusted_environment_variable("CLING_TEST"), "a=b");
}

TEST(ThreadLife, IsReapedOnlyAfterItsThreadDies) {
  ThreadLife living;
  living.begin();
  std::thread([&] { EXPECT_FALSE(living.reap()); }).join();
  living.end();

  ThreadLife ended;
  std::thread([&] { ended.begin(); }).join();
  EXPECT_TRUE(ended.reap());
}

}  // namespace
}  // namespace cling::os
