// The names in comments are those of DWARF 5, section 6.4, without their prefixes.

#include "site/unwind_row.h"

#include <algorithm>
#include <array>

#include "site/unwind_entry.h"

namespace cling::site {
namespace {

using Where = UnwindRow::Where;
using Kind = Where::Kind;

// Reads zeroes past its end.
class Bytes {
 public:
  // A CIE or an FDE, each of which starts with its length.
  static Bytes of_record(const uint8_t* start) {
    Bytes bytes(start, sizeof(uint32_t));
    const uint64_t length = bytes.fixed(sizeof(uint32_t));
    return {bytes.at_, length == UINT32_MAX ? 0 : length};
  }

  bool empty() const { return at_ == end_; }
  const uint8_t* position() const { return at_; }

  uint8_t byte() { return empty() ? 0 : *at_++; }

  uint64_t fixed(size_t size) {
    uint64_t value = 0;
    for (size_t index = 0; index < size; ++index) value |= uint64_t{byte()} << 8 * index;
    return value;
  }

  uint64_t number() { return varying(false); }
  int64_t signed_number() { return static_cast<int64_t>(varying(true)); }

  // Bytes that follow their count.
  Bytes block() {
    const uint64_t size = number();
    const Bytes inner(at_, std::min<uint64_t>(size, end_ - at_));
    at_ = inner.end_;
    return inner;
  }

  // The value as it is stored, in one of the formats of a pointer.
  uint64_t pointer(uint8_t format) {
    constexpr std::array<uint8_t, 8> kSizes{sizeof(uintptr_t), 0, 2, 4, 8};
    const size_t size = kSizes[format % 8];
    return size == 0 ? number() : fixed(size);
  }

 private:
  Bytes(const uint8_t* start, size_t size) : at_(start), end_(start + size) {}

  uint64_t varying(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t part = byte();
      value |= uint64_t{part & 0x7fU} << shift;
      if (part < 0x80) return is_signed && part >= 0x40 ? value - (uint64_t{0x80} << shift) : value;
    }
    return value;
  }

  const uint8_t* at_;
  const uint8_t* end_;
};

// What the functions of one CIE have in common.
struct Common {
  Bytes program;
  uint64_t code_unit = 0;
  int64_t data_unit = 0;
  uint64_t return_register = 0;
  uint8_t pointer_format = 0;
  bool has_extras = false;
};

std::optional<Common> read_common(const uint8_t* start) {
  Common common{Bytes::of_record(start)};
  Bytes& bytes = common.program;
  if (bytes.fixed(sizeof(uint32_t)) != 0) return std::nullopt;
  const uint8_t version = bytes.byte();
  Bytes letters = bytes;
  while (bytes.byte() != 0) {
  }
  common.code_unit = bytes.number();
  common.data_unit = bytes.signed_number();
  common.return_register = version == 1 ? bytes.byte() : bytes.number();
  const uint8_t first = letters.byte();
  if (first == 0) return common;
  if (first != 'z') return std::nullopt;
  common.has_extras = true;
  for (Bytes extras = bytes.block();;) {
    switch (letters.byte()) {
      case 0:
        return common;
      case 'R':
        common.pointer_format = extras.byte();
        break;
      case 'P':
        extras.pointer(extras.byte());
        break;
      case 'L':
        extras.byte();
        break;
      case 'B':  // On aarch64: the second key signs return addresses, and the frame has tags.
      case 'G':
        break;
      default:
        return std::nullopt;
    }
  }
}

// Compilers use only bregN, perhaps with a deref after it. `plain` is the meaning without one.
Where read_expression(Bytes bytes, Kind plain, Kind loaded) {
  constexpr uint8_t kFirstRegister = 0x70;
  constexpr uint8_t kLoad = 0x06;
  const uint8_t base = bytes.byte() - kFirstRegister;
  const int64_t offset = bytes.signed_number();
  if (base >= 32) return {Kind::kElsewhere};
  if (bytes.empty()) return {plain, base, offset};
  return {bytes.byte() == kLoad && bytes.empty() ? loaded : Kind::kElsewhere, base, offset};
}

// Runs the programs of a CIE and an FDE, as far as one instruction of their function.
class Machine {
 public:
  Machine(const Common& common, unsigned frame_pointer_register, uint64_t distance)
      : common_(common), frame_pointer_register_(frame_pointer_register), distance_(distance) {}

  std::optional<UnwindRow> run(Bytes program) {
    if (!execute(common_.program)) return std::nullopt;
    initial_ = row_;
    return execute(program) ? std::optional(row_) : std::nullopt;
  }

 private:
  bool execute(Bytes bytes) {
    while (!bytes.empty() && location_ <= distance_) {
      const uint8_t operation = bytes.byte();
      const uint8_t field = operation & 0x3f;
      if (operation >= 0xc0) {  // restore
        restore(field);
      } else if (operation >= 0x80) {  // offset
        place_of(row_, field) = saved_at(bytes.number());
      } else if (operation >= 0x40) {  // advance_loc
        location_ += field * common_.code_unit;
      } else if (!define_top(operation, bytes) && !define_register(operation, bytes) &&
                 !control(operation, bytes)) {
        return false;
      }
    }
    return true;
  }

  bool define_top(uint8_t operation, Bytes& bytes) {
    Where& top = row_.top;
    const auto define_base = [&] { top = {Kind::kSum, uint8_t(bytes.number()), top.offset}; };
    switch (operation) {
      case 0x0c:  // def_cfa
        define_base();
        [[fallthrough]];
      case 0x0e:  // def_cfa_offset
        top.offset = static_cast<int64_t>(bytes.number());
        return true;
      case 0x12:  // def_cfa_sf
        define_base();
        [[fallthrough]];
      case 0x13:  // def_cfa_offset_sf
        top.offset = scaled(bytes.signed_number());
        return true;
      case 0x0d:  // def_cfa_register
        define_base();
        return true;
      case 0x0f:  // def_cfa_expression
        top = read_expression(bytes.block(), Kind::kSum, Kind::kAtSum);
        return true;
      default:
        return false;
    }
  }

  bool define_register(uint8_t operation, Bytes& bytes) {
    // Each of these starts with the register.
    Bytes rest = bytes;
    const uint64_t number = rest.number();
    Where& place = place_of(row_, number);
    switch (operation) {
      case 0x05:  // offset_extended
        place = saved_at(rest.number());
        break;
      case 0x11:  // offset_extended_sf
        place = saved_at(rest.signed_number());
        break;
      case 0x06:  // restore_extended
        restore(number);
        break;
      case 0x08:  // same_value
        place = {};
        break;
      case 0x10:  // expression
        place = read_expression(rest.block(), Kind::kAtSum, Kind::kElsewhere);
        break;
      case 0x16:  // val_expression
        place = read_expression(rest.block(), Kind::kSum, Kind::kAtSum);
        break;
      case 0x09:  // register
      case 0x14:  // val_offset
      case 0x15:  // val_offset_sf
        rest.number();
        [[fallthrough]];
      case 0x07:  // undefined
        place = {Kind::kElsewhere};
        break;
      default:
        return false;
    }
    bytes = rest;
    return true;
  }

  bool control(uint8_t operation, Bytes& bytes) {
    switch (operation) {
      case 0x00:  // nop
      case 0x2c:  // AARCH64_negate_ra_state_with_pc and AARCH64_negate_ra_state. A step strips
      case 0x2d:  // every return address.
        return true;
      case 0x02:  // advance_loc1, 2 and 4
      case 0x03:
      case 0x04:
        location_ += bytes.fixed(size_t{1} << (operation - 2)) * common_.code_unit;
        return true;
      case 0x0a:  // remember_state
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = row_;
        return true;
      case 0x0b:  // restore_state
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        return true;
      case 0x2e:  // GNU_args_size
        bytes.number();
        return true;
      default:
        return false;
    }
  }

  Where& place_of(UnwindRow& row, uint64_t number) {
    if (number == frame_pointer_register_) return row.frame_pointer;
    return number == common_.return_register ? row.return_address : ignored_;
  }
  void restore(uint64_t number) { place_of(row_, number) = place_of(initial_, number); }
  int64_t scaled(uint64_t units) const { return static_cast<int64_t>(units * common_.data_unit); }
  Where saved_at(uint64_t units) const { return {Kind::kAtTopOfFrame, 0, scaled(units)}; }

  const Common& common_;
  unsigned frame_pointer_register_;
  // Both are measured from the function's start.
  uint64_t distance_;
  uint64_t location_ = 0;
  UnwindRow row_;
  UnwindRow initial_;
  Where ignored_;
  // Compilers remember one row at a time.
  std::array<UnwindRow, 8> remembered_;
  size_t depth_ = 0;
};

}  // namespace

std::optional<UnwindRow> find_unwind_row(uintptr_t address, unsigned frame_pointer_register) {
  const UnwindEntry entry = find_unwind_entry(address);
  if (entry.description == nullptr) return std::nullopt;
  Bytes bytes = Bytes::of_record(entry.description);
  const uint8_t* link = bytes.position();
  const uint64_t distance_to_common = bytes.fixed(sizeof(uint32_t));
  if (distance_to_common == 0) return std::nullopt;
  const std::optional<Common> common = read_common(link - distance_to_common);
  if (!common) return std::nullopt;

  // The index has given the start.
  bytes.pointer(common->pointer_format);
  const Extent function = Extent::at(entry.function.begin, bytes.pointer(common->pointer_format));
  if (!function.contains(address)) return std::nullopt;
  if (common->has_extras) bytes.block();
  std::optional<UnwindRow> row =
      Machine(*common, frame_pointer_register, address - function.begin).run(bytes);
  if (row) row->function = function;
  return row;
}

}  // namespace cling::site
