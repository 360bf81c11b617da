#include "memory.h"

#include <algorithm>
#include <cstring>

namespace cling::capture {

void Memory::read(uintptr_t address, std::span<std::byte> bytes) {
  if (bytes.size() > kWindowSize) return target_.read(address, bytes);
  while (!bytes.empty()) {
    const uintptr_t start = align_down(address, kWindowSize);
    Window& window = windows_[start / kWindowSize % kWindows];
    if (window.address != start) {
      if (!target_.is_free_to_read(Extent::at(start, kWindowSize)))
        return target_.read(address, bytes);
      if (!window.bytes) window.bytes = std::make_unique<std::array<std::byte, kWindowSize>>();
      target_.read(start, *window.bytes);
      window.address = start;
    }
    const size_t count = std::min(bytes.size(), kWindowSize - (address - start));
    std::memcpy(bytes.data(), &(*window.bytes)[address - start], count);
    bytes = bytes.subspan(count);
    address += count;
  }
}

void Memory::refresh() {
  target_.refresh();
  for (Window& window : windows_) window.address = Window().address;
}

std::string Memory::bytes(uintptr_t address, size_t size) {
  std::string result(size, '\0');
  read(address, std::as_writable_bytes(std::span(result)));
  return result;
}

std::string Memory::text(uintptr_t address, size_t longest) {
  const std::string whole = bytes(address, std::min(longest, text_bytes_left_));
  std::string text = whole.substr(0, whole.find('\0'));
  text_bytes_left_ -= text.size();
  return text;
}

uintptr_t Memory::find_attachment(uintptr_t link, AttachmentKind kind) {
  for (size_t count = 0; link != 0 && count < Attachments::kKindLimit; ++count) {
    if (Attachments::kind_in(link) == kind) return Attachments::address_in(link);
    link = value<uintptr_t>(Attachments::address_in(link) - sizeof link);
  }
  return 0;
}

}  // namespace cling::capture
