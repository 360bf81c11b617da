#include "heap/page_bank.h"

#include <algorithm>
#include <cstring>

#include "heap/central.h"
#include "heap/contents.h"
#include "heap/huge_pages.h"
#include "heap/retention.h"
#include "os/guard_regions.h"
#include "os/pages.h"
#include "support/hash.h"
#include "support/lazy.h"
#include "support/moved.h"

namespace cling::heap::page_bank {
namespace {

constexpr size_t kMostBytes = 2 * kSmallestMovable;

struct Piece {
  Extent pages;
  Site site;
};

// A live object that was given pieces. Each is a mapping of its own until the object is freed.
struct Loan {
  uintptr_t base;
  std::array<uint32_t, kMostPieces> sizes;
};

// A table that only grows would leave its old pages here for nothing. So a site must first ask for
// no more than it has just freed.
struct Habit {
  Site site;
  uint32_t freed_size;
  bool is_cyclic;
};

// Under the central lock.
struct Bank {
  std::array<Piece, 2 * kMostPieces> pieces;
  std::array<Loan, 128> loans;
  std::array<Habit, 32> habits;
  Relaxed<size_t> bytes;
  Relaxed<size_t> loan_count;

  Habit& habit_of(Site site) {
    Habit& habit = habits[hash_step(0, site.id()) % habits.size()];
    if (habit.site != site) habit = {site, 0, false};
    return habit;
  }

  Loan* find_loan(uintptr_t base) {
    const auto found = std::ranges::find(loans, base, &Loan::base);
    return found == loans.end() ? nullptr : &*found;
  }

  // Gives what is left over: this piece, or a smaller one.
  Extent add(Piece piece) {
    Piece& least = *std::ranges::min_element(pieces, {}, [](Piece it) { return it.pages.size(); });
    const size_t before = least.pages.size();
    if (before >= piece.pages.size() || bytes + piece.pages.size() - before > kMostBytes)
      return piece.pages;
    bytes = bytes + piece.pages.size() - before;
    retention::note_kept(piece.pages.size() - before);
    return std::exchange(least, piece).pages;
  }

  Extent take(Piece& piece, size_t most) {
    const Extent taken = Extent::at(piece.pages.begin, std::min(most, piece.pages.size()));
    piece.pages.begin = taken.end;
    bytes = bytes - taken.size();
    retention::note_return(taken.size());
    return taken;
  }
};

CLING_MOVED constinit Moved<Lazy<Bank>> the_bank;

bool is_banked(size_t size) { return size >= kSmallestObject && size < kSmallestMovable; }

// Takes the pages away and wipes them, in that order, so that no dangling pointer reaches them
// after. The program may have left them protected. Empty if they span mappings.
Extent detach_wiped(Extent pages) {
  const Extent piece = os::detach_pages(pages);
  if (piece.empty()) return {};
  // If a child lacked them, it would unmap whatever it has put in their place.
  if (!os::open(piece) || !os::keep_on_fork(piece)) {
    os::unmap(piece);
    return {};
  }
  std::memset(pointer_to(piece.begin), 0, piece.size());
  return piece;
}

// False if a piece could not be had.
bool keep_pages(Bank& bank, Site site, Extent pages, const Loan& loan) {
  prepare_return(pages);
  bool has_moved_all = true;
  for (size_t index = 0; !pages.empty(); ++index) {
    const bool was_lent = index < kMostPieces && loan.sizes[index] != 0;
    const Extent part =
        pages.within(Extent::at(pages.begin, was_lent ? loan.sizes[index] : pages.size()));
    pages.begin = part.end;
    Extent piece = detach_wiped(part);
    has_moved_all &= !piece.empty();
    {
      const os::Hold hold(central::lock());
      piece = bank.add({piece, site});
    }
    os::unmap(piece);
  }
  return has_moved_all;
}

}  // namespace

bool has_loan(const Bucket& range) {
  Bank* bank = range.extent().size() < kSmallestObject ? nullptr : the_bank->find();
  if (bank == nullptr || bank->loan_count == 0) return false;
  const os::Hold hold(central::lock());
  return bank->find_loan(range.base) != nullptr;
}

bool deposit(Bucket& range, size_t size) {
  Loan loan{};
  bool is_cyclic = false;
  // An object may have been resized since its loan.
  Bank* bank = is_banked(size) ? the_bank->make() : the_bank->find();
  if (bank != nullptr) {
    const os::Hold hold(central::lock());
    if (Loan* found = bank->find_loan(range.base)) {
      loan = std::exchange(*found, {});
      bank->loan_count = bank->loan_count - 1;
    }
    if (is_banked(size)) {
      Habit& habit = bank->habit_of(range.site());
      habit.freed_size = static_cast<uint32_t>(size);
      is_cyclic = habit.is_cyclic;
    }
  }
  const Extent extent = range.extent();
  const Extent pages = Extent::at(range.base, size).outer(os::page_size());
  bool is_split = loan.base != 0;
  // Advice for huge pages would split the site's next range into mappings.
  if (is_cyclic && looks_filled(pages) &&
      os::can_move_pages(Extent::at(pages.begin, os::page_size())))
    is_split |= !keep_pages(*bank, range.site(), pages, loan);
  else
    sample_range(range);
  // A new mapping merges with its neighbours, which the pieces never would.
  if (is_split) {
    prepare_return(extent);
    if (os::replace_with_zeroes(extent)) os::forbid_huge_pages(extent);
  }
  if (!return_pages(extent)) return false;
  retention::note_return(range.resident_bytes());
  range.resident_grains = 0;
  return true;
}

Withdrawal::Withdrawal(Site site, size_t size) {
  Bank* bank = is_banked(size) ? the_bank->find() : nullptr;
  if (bank == nullptr) return;
  const os::Hold hold(central::lock());
  Habit& habit = bank->habit_of(site);
  habit.is_cyclic |= size <= std::exchange(habit.freed_size, 0);
  size_t wanted = align_up(size, os::page_size());
  for (Extent& taken : pieces_) {
    Piece& largest = *std::ranges::max_element(
        bank->pieces, {}, [site](Piece it) { return it.site == site ? it.pages.size() : 0; });
    if (largest.site != site) return;
    taken = bank->take(largest, wanted);
    wanted -= taken.size();
  }
}

Withdrawal::~Withdrawal() {
  for (const Extent piece : pieces_) os::unmap(piece);
}

bool Withdrawal::place(const Bucket& range) {
  // A move would unlock the range.
  if (pieces_[0].empty() || are_new_pages_locked()) return false;
  Loan loan{range.base, {}};
  std::ranges::transform(pieces_, loan.sizes.begin(), &Extent::size);
  {
    const os::Hold hold(central::lock());
    Bank& bank = *the_bank->find();
    Loan* unused = bank.find_loan(0);
    if (unused == nullptr) return false;
    *unused = loan;
    bank.loan_count = bank.loan_count + 1;
  }
  uintptr_t target = range.base;
  for (Extent& piece : pieces_) {
    if (piece.empty() || !os::attach_pages(target, piece)) break;
    target += std::exchange(piece, {}).size();
  }
  return target != range.base;
}

void* allocate(const Request& request) {
  if (!is_banked(request.size)) [[likely]]
    return heap::allocate(request);
  Withdrawal pages(request.site, request.size);
  void* object = heap::allocate(request);
  if (object != nullptr) pages.place(block_map.at(address_of(object)));
  return object;
}

bool empty() {
  Bank* bank = the_bank->find();
  if (bank == nullptr || bank->bytes == 0) return false;
  std::array<Extent, 2 * kMostPieces> all;
  {
    const os::Hold hold(central::lock());
    std::ranges::transform(bank->pieces, all.begin(),
                           [bank](Piece& piece) { return bank->take(piece, SIZE_MAX); });
  }
  for (const Extent piece : all) os::unmap(piece);
  return true;
}

}  // namespace cling::heap::page_bank
