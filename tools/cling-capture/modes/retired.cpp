#include "scan/retired.h"

#include "modes/modes.h"

namespace cling::capture {

void read_retired(Memory& memory, const heap::Bucket& bucket, Contents& contents) {
  const auto* slots = memory.attached<scan::RetiredSlots>(bucket.attachments);
  if (slots == nullptr) return;
  const std::span retired = std::span(contents.quarantined).first(bucket.word_count());
  memory.read(address_of(slots) + sizeof *slots, std::as_writable_bytes(retired));
  for (size_t word = 0; word < retired.size(); ++word) {
    retired[word] &= contents.live[word];
    contents.live[word] &= ~retired[word];
  }
}

}  // namespace cling::capture
