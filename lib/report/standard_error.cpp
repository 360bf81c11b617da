#include "report/standard_error.h"

#include <atomic>

#include "os/log_file.h"
#include "os/output.h"
#include "os/process.h"

namespace cling::report::standard_error {
namespace {

constinit std::atomic<int> current = os::kStandardError;

// Written while there is one thread.
constinit struct {
  int descriptor = -1;
  os::FileFacts facts{};
} spare;

// The program may have closed it, and opened another file under its number.
bool has_spare() {
  const auto now = spare.descriptor < 0 ? std::nullopt : os::facts_of(spare.descriptor);
  return now && now->is_same_file(spare.facts) && now->closes_on_exec;
}

}  // namespace

int descriptor() { return current; }

void keep() {
  if (const int copy = os::duplicate(os::kStandardError); copy >= 0) current = copy;
}

void make_spare() {
  const int copy = os::duplicate(os::kStandardError);
  if (copy < 0) return;
  spare.descriptor = os::move_out_of_the_way(copy);
  spare.facts = os::facts_of(spare.descriptor).value_or(os::FileFacts{});
}

void use_spare_if_closed() {
  if (has_spare() && !os::facts_of(current)) current = spare.descriptor;
}

void drop_spare() {
  if (!has_spare() || current == spare.descriptor) return;
  os::close_descriptor(spare.descriptor);
  spare.descriptor = -1;
}

}  // namespace cling::report::standard_error
