#include "modes/sample/sample.h"

#include <algorithm>
#include <cstring>

#include "guard/faults.h"
#include "modes/hardened/canary.h"
#include "modes/sample/slots.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "os/threads.h"
#include "scan/scanner.h"
#include "support/layout.h"
#include "support/random.h"

namespace cling::sample {

namespace {

using guard::Tracked;
using hardened::Canary;

constinit thread_local bool has_countdown = false;

// A sampled object keeps the promises of the mode inside: one that scans before it reuses an
// address does so here too, and under the hardened mode its canary starts with a secret.
class Sampling final : public Layer, public guard::Tracker {
 public:
  // What changes lies in the meta-heap, so that the layer can be sealed.
  Sampling(Mode& inner, ModeName name, Slots& slots, Random& random)
      : Layer(inner), slots_(slots), random_(random) {
    layout.sampled_slots = &slots_;
    random_.seed();
    if (is_hardened(name)) canary_ = Canary(random_);
  }

  // The fast path counts the allocations that it serves, and leaves the one that is due.
  bool allows_fast_allocation() const override { return inner().allows_fast_allocation(); }
  // The fast path knows no sampled address, and passes it on.
  bool allows_fast_release() const override { return inner().allows_fast_release(); }

  void* allocate(const Request& request) override {
    void* object = is_due() ? allocate_sampled(request) : nullptr;
    return object != nullptr ? object : inner().allocate(request);
  }

  // The call that is due needs its site.
  void* allocate_without_site(const site::Call& call, size_t alignment) override {
    int64_t& countdown = heap::this_thread.until_sample;
    void* object = countdown > 1 ? inner().allocate_without_site(call, alignment) : nullptr;
    if (object != nullptr) --countdown;
    return object;
  }

  void release(void* pointer) override {
    if (!slots_.holds(address_of(pointer))) [[likely]]
      return inner().release(pointer);
    const std::optional<Tracked> object = find_live(pointer, Operation::kFree);
    if (!object) return;
    check_canary(*object);
    slots_.release(*object);
    if (!slots_.is_scan_due()) return;
    const os::Hold hold(scan::lock());
    if (slots_.is_scan_due()) scan::collect(slots_);
  }

  report::Object inspect(const void* pointer, Operation operation) override {
    if (!slots_.holds(address_of(pointer))) return inner().inspect(pointer, operation);
    const std::optional<Tracked> object = find_live(pointer, operation);
    return object ? object->object() : report::Object{};
  }

  void* reallocate(void* pointer, size_t size) override {
    if (!slots_.holds(address_of(pointer))) [[likely]]
      return inner().reallocate(pointer, size);
    return find_live(pointer, Operation::kRealloc) ? reallocate_by_moving(pointer, size)
                                                   : replace_freed(pointer, size);
  }

  std::optional<report::Object> find(uintptr_t address) override {
    const std::optional<Tracked> object = slots_.find(address);
    return object ? object->object() : inner().find(address);
  }

  Site find_site(uintptr_t address) override {
    return slots_.holds(address) ? Mode::find_site(address) : inner().find_site(address);
  }

  heap::Census census(heap::Effort effort) override {
    heap::Census census = inner().census(effort);
    census.live_objects += slots_.live_objects();
    census.live_bytes += slots_.live_bytes();
    return census;
  }

  void prepare_fork() override {
    inner().prepare_fork();
    slots_.lock().lock_for_fork();
    guard::stored_stacks.lock().lock_for_fork();
  }

  void finish_fork(bool is_child) override {
    // Workers that are forked from one parent should not all sample the same objects.
    if (is_child) {
      random_.seed();
      heap::this_thread.until_sample = 0;
      has_countdown = false;
    }
    guard::stored_stacks.lock().unlock_after_fork();
    slots_.lock().unlock_after_fork();
    inner().finish_fork(is_child);
  }

  std::optional<Tracked> find_tracked(uintptr_t address) const override {
    return slots_.find(address);
  }
  void for_each_live(Visitor visit) const override { slots_.for_each_live(visit); }
  void for_each_area(Callback<void(Extent)> visit) const override { visit(slots_.area()); }

  bool handle_fault(const Access& access) const {
    return slots_.holds(access.address) && slots_.handle_fault(access);
  }

 private:
  void annotate(const Tracked& object) override { slots_.annotate(object); }

  bool is_due() { return --heap::this_thread.until_sample <= 0 && restart_countdown(); }

  // Whether this allocation is sampled.
  [[gnu::noinline]] bool restart_countdown() {
    const os::Hold hold(slots_.lock());
    int64_t& countdown = heap::this_thread.until_sample;
    const auto draw = [&] {
      return static_cast<int64_t>(1 +
                                  random_.next<uint64_t>() % (2 * uint64_t{options.sample} - 1));
    };
    // A thread starts as if in the middle of a gap, or one that lives briefly would be sampled
    // less.
    if (!std::exchange(has_countdown, true)) {
      countdown = std::min(draw(), draw()) - 1;
      if (countdown > 0) return false;
    }
    countdown = draw();
    return true;
  }

  bool toss() {
    const os::Hold hold(slots_.lock());
    return random_.below(2) != 0;
  }

  // The guard page may come first.
  size_t length_of_secret(uintptr_t end) const {
    return canary_ ? std::min(Canary::kSize, align_up(end, os::page_size()) - end) : 0;
  }

  [[gnu::noinline]] void* allocate_sampled(const Request& request) {
    auto* object = static_cast<std::byte*>(slots_.allocate(request, toss()));
    if (object == nullptr) return nullptr;
    // Locked pages keep their contents under a guard.
    if (request.is_zeroed) std::memset(object, 0, request.size);
    const uintptr_t end = address_of(object) + request.size;
    canary_.place(end, length_of_secret(end));
    return object;
  }

  // Nothing after an error that the process goes on from.
  std::optional<Tracked> find_live(const void* pointer, Operation operation) const {
    const std::optional<Tracked> object = slots_.find(address_of(pointer));
    if (!object) report::bad_pointer(operation, address_of(pointer), std::nullopt);
    return object->check_live(pointer, operation) ? object : std::nullopt;
  }

  void check_canary(const Tracked& object) const {
    const uintptr_t end = object.address + object.size;
    if (const uint64_t damage = canary_.damage(end, length_of_secret(end)))
      object.report_damaged_canary(Canary::first_damaged(end, damage));
    else
      slots_.check_canary(object, length_of_secret(end));
  }

  Slots& slots_;
  // Guarded by the lock of the slots.
  Random& random_;
  Canary canary_;
};

CLING_SEALED constinit std::optional<Sampling> layer;

}  // namespace

Mode& start(Mode& inner, ModeName name) {
  const Extent area = os::reserve(Slots::kAddressPages * os::page_size());
  const bool needs_scan = has_quarantine(name) || name == ModeName::kRefcount;
  Slots* slots = area.empty() ? nullptr : meta_heap::create<Slots>(area, needs_scan);
  auto* random = meta_heap::create<Random>();
  if (slots == nullptr || random == nullptr) {
    Text() << "cling: there is no address space for sample=" << options.sample << '\n';
    os::exit(1);
  }
  os::forbid_huge_pages(area);
  guard::tracker = &layer.emplace(inner, name, *slots, *random);
  guard::watch_faults([](const Access& access) { return layer->handle_fault(access); });
  return *layer;
}

}  // namespace cling::sample
