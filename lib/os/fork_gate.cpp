#include "os/fork_gate.h"

#include "os/threads.h"

namespace cling::os {
namespace {

constinit thread_local const ForkGate* innermost_gate = nullptr;

}  // namespace

ForkGate::Visit::Visit(ForkGate& gate) : gate_(gate), outer_(innermost_gate) {
  if (outer_ == &gate_) return;
  const Hold hold(gate_.door_);
  ++gate_.visitors_;
  innermost_gate = &gate_;
}

ForkGate::Visit::~Visit() {
  if (outer_ == &gate_) return;
  innermost_gate = outer_;
  --gate_.visitors_;
  if (gate_.is_closed_) wake_all(gate_.visitors_);
}

// A signal handler may fork in the middle of a visit.
uint32_t ForkGate::own_visits() const { return innermost_gate == this ? 1 : 0; }

bool ForkGate::close(uint64_t milliseconds) {
  door_.lock_for_fork();
  is_closed_ = true;
  for (uint32_t seen = visitors_; seen > own_visits() && milliseconds-- > 0; seen = visitors_)
    wait_a_millisecond_while(visitors_, seen);
  return visitors_ <= own_visits();
}

void ForkGate::open(bool is_child) {
  // After a fork, even a write that changes nothing copies the page.
  if (!is_closed_ || !is_closed_.exchange(false)) return;
  if (is_child) visitors_ = own_visits();
  door_.unlock_after_fork();
}

}  // namespace cling::os
