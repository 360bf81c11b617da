#include "modes/refcount/dangling.h"

#include "modes/retiring_mode.h"
#include "report/report.h"

namespace cling::refcount {
namespace {

void list(const report::Object& object, uintptr_t place) {
  const auto sentence = [&](Text& out) {
    out << "the freed " << object << " is referenced from " << Hex{place};
    if (const std::optional<heap::Slot> holder = heap::find_slot(place)) {
      const report::Object whole = RetiringMode::unpadded(*holder);
      out << ", in the " << whole << " of site " << whole.site.id();
    }
  };
  report::list({"dangling", sentence, place, object});
}

}  // namespace

// It goes by the words and not by the counts, which may have saturated or leaked.
void report_dangling(FreedObjects& freed) {
  size_t count = 0;
  // An object stays condemned until it has been listed.
  freed.condemn_all();
  freed.for_each_watched_word([&](uintptr_t place, uintptr_t value) {
    const std::optional<heap::Slot> slot = heap::find_slot(value);
    scan::RetiredSlots* slots = slot ? scan::RetiredSlots::of(*slot->bucket) : nullptr;
    if (!slot || slots == nullptr || !slots->is_condemned(slot->index)) return;
    slots->spare(slot->index);
    list(RetiringMode::unpadded(*slot), place);
    ++count;
  });
  freed.sweep(false);
  report::warn([&](Text& out) {
    out << count << (count == 1 ? " freed object is" : " freed objects are") << " still referenced";
  });
}

}  // namespace cling::refcount
