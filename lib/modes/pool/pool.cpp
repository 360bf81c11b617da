#include "modes/pool/pool.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "heap/one_time.h"
#include "heap/threads.h"
#include "os/sealed.h"
#include "support/hash.h"
#include "support/lazy.h"
#include "support/moved.h"
#include "support/options.h"
#include "support/relaxed.h"

namespace cling::pool {
namespace {

namespace one_time = heap::one_time;
using one_time::Record;

// A call is busy once its objects have cost about what learning its site would. Each costs one
// unit, and more for the pages that it takes. Units grow dearer as the process proves not to be a
// small one, since the freed objects between survivors keep their pages for good.
constexpr size_t kBusy = UINT8_MAX;
constexpr size_t kBytesPerUnit = 1024;

// By a hash of the first route that is not known, or for a realloc of the snapshot. A collision or
// a lost update only moves the moment of learning.
CLING_MOVED constinit Moved<Lazy<std::array<Relaxed<uint8_t>, 16384>>> costs;

bool is_worth_one_more(uint64_t key, size_t size, size_t alignment) {
  auto* tallies = costs->make();
  if (tallies == nullptr) return false;
  Relaxed<uint8_t>& tally = (*tallies)[(hash_step(0, key) >> 32) % tallies->size()];
  if (!one_time::could_serve(size, alignment) || tally == kBusy) return false;
  const size_t unit = one_time::scarcity();
  const size_t cost = unit + unit * size / kBytesPerUnit;
  tally = static_cast<uint8_t>(std::min(tally + cost, kBusy));
  return true;
}

Record* record_of(const void* pointer) {
  return heap::block_map.find(address_of(pointer)) != nullptr ? nullptr
                                                              : one_time::find(address_of(pointer));
}

// Learning the site is the cost that was put off, so only those who need it ask.
Site site_of(const Record& record) {
  const int saved_errno = errno;
  const Site site = record.origin.snapshot->resolve(record.origin.size, record.origin.number);
  errno = saved_errno;
  return site;
}

[[noreturn]] void report_bad_pointer(const void* pointer, Operation operation,
                                     const Record& record) {
  report::bad_pointer(operation, address_of(pointer),
                      report::Object{record.address, record.size(), site_of(record), true});
}

// Null if the pointer is not to a one-time address.
Record* live_record(const void* pointer, Operation operation) {
  Record* record = record_of(pointer);
  if (record != nullptr &&
      (record->address != address_of(pointer) || record->state != Record::State::kLive))
    report_bad_pointer(pointer, operation, *record);
  return record;
}

class PoolMode final : public Mode {
 public:
  bool allows_fast_allocation() const override { return true; }
  bool allows_fast_release() const override { return true; }

  void* allocate_without_site(const site::Call& call, size_t alignment) override {
    if (!options.defer_learning || options.sites != Sites::kUnwind ||
        !one_time::could_serve(call.size, alignment))
      return nullptr;
    uint64_t key = site::route_key(call.first, call.caller.return_address());
    Frame unknown = call.caller;
    site::follow_routes(key, unknown, call.size);
    if (!site::Snapshot::can_take(call, unknown) || !is_worth_one_more(key, call.size, alignment))
      return nullptr;
    // The first heaps are favoured, and the first threads must not leave them to later ones.
    heap::threads::own_heap();
    const site::Snapshot* snapshot = site::Snapshot::take(call);
    return snapshot == nullptr ? nullptr : one_time::allocate(call.size, alignment, snapshot);
  }

  void release(void* object) override {
    Record* record = live_record(object, Operation::kFree);
    if (record == nullptr) return Mode::release(object);
    if (!one_time::release(*record)) report_bad_pointer(object, Operation::kFree, *record);
  }

  report::Object inspect(const void* object, Operation operation) override {
    const Record* record = live_record(object, operation);
    if (record == nullptr) return Mode::inspect(object, operation);
    return {record->address, record->size(),
            operation == Operation::kRealloc ? site_of(*record) : Site()};
  }

  void* reallocate(void* object, size_t size) override {
    const Record* record = live_record(object, Operation::kRealloc);
    if (record == nullptr) return Mode::reallocate(object, size);
    if (heap::stays_in_place(size, record->size())) return object;
    const size_t room = heap::room_for(size, record->size());
    void* moved =
        is_worth_one_more(address_of(record->origin.snapshot), room, heap::kMinimumAlignment)
            ? one_time::allocate_successor(room, *record)
            : nullptr;
    if (moved == nullptr) return reallocate_by_moving(object, size);
    std::memcpy(moved, object, std::min<size_t>(size, record->size()));
    release(object);
    return moved;
  }

  std::optional<report::Object> find(uintptr_t address) override {
    const Record* record = record_of(pointer_to(address));
    if (record == nullptr) return Mode::find(address);
    return report::Object{record->address, record->size(), Site(), true};
  }

  Site find_site(uintptr_t address) override {
    const Record* record = record_of(pointer_to(address));
    return record == nullptr ? Mode::find_site(address) : site_of(*record);
  }

  heap::Census census(heap::Effort effort) override {
    heap::Census census = Mode::census(effort);
    one_time::add_to(census);
    return census;
  }
};

CLING_SEALED constinit PoolMode mode;

}  // namespace

Mode& start() {
  site::Snapshot::prepare();
  return mode;
}

}  // namespace cling::pool
