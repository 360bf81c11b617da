#include "report/record.h"

#include "report/symbolizer.h"
#include "site/sites.h"
#include "support/dynamic_symbols.h"
#include "support/json.h"
#include "support/options.h"

namespace cling::report {
namespace {

// Prints with leading zeroes. `limit` is the power of ten that it stays below.
struct Padded {
  long value;
  long limit;
};

Text& operator<<(Text& out, Padded padded) {
  for (long unit = padded.limit / 10; unit != 0; unit /= 10)
    out << static_cast<char>('0' + padded.value / unit % 10);
  return out;
}

long days_in(long year, long month) {
  if (month == 2) return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
  return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

// Not dladdr, which waits for the loader's lock.
std::string_view function_at(const site::Loaded& module, uintptr_t address) {
  const DynamicSymbols symbols = DynamicSymbols::of(*module.map, module.segments());
  for (const DynamicSymbols::Symbol& symbol : symbols.all()) {
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_TLS &&
        address - symbols.load_bias() - symbol.st_value < symbol.st_size)
      return shortened(symbols.name_of(symbol));
  }
  return {};
}

// A return address belongs to the next line, or even to the next function.
uintptr_t inside_call(uintptr_t return_address) { return return_address - 1; }

std::string_view path_or_program(const Record& record, const char* path) {
  if (path != nullptr && *path != '\0') return path;
  return record.program.empty() ? "program" : record.program;
}

Place place_of(const Record& record, uintptr_t address) {
  const std::optional<site::Loaded> module = site::find_loaded(address);
  if (!module) return {address};
  return {address, function_at(*module, address), path_or_program(record, module->path()),
          address - module->map->l_addr, BuildId{site::build_id_of(*module)}};
}

Place place_of(const Record& record, site::Location location) {
  if (location.module == 0) return {inside_call(location.offset)};
  const site::Module& module = site::module_of(location.module);
  const uintptr_t address = inside_call(module.load_bias + location.offset);
  // Another module may be at that address by now, and its names would mislead.
  const std::optional<site::Loaded> now = site::find_loaded(address);
  const bool is_in_place =
      now && now->map->l_addr == module.load_bias && std::string_view(now->path()) == module.path;
  return {address,
          is_in_place ? function_at(*now, address) : "",
          path_or_program(record, module.path),
          address - module.load_bias,
          BuildId{module.build_id},
          is_in_place};
}

}  // namespace

Text& operator<<(Text& out, Count count) {
  return out << count.number << ' ' << count.noun << (count.number == 1 ? "" : "s");
}

Text& operator<<(Text& out, Time time) {
  constexpr long kDay = 24L * 3600;
  // gmtime takes a lock, and <chrono> does not compile against musl in a cross build.
  long year = 1970;
  long month = 1;
  long day = time.value.tv_sec / kDay;
  while (day >= days_in(year, month)) {
    day -= days_in(year, month);
    year += month / 12;
    month = month % 12 + 1;
  }
  const long seconds = time.value.tv_sec % kDay;
  return out << Padded{year, 10'000} << '-' << Padded{month, 100} << '-' << Padded{day + 1, 100}
             << 'T' << Padded{seconds / 3600, 100} << ':' << Padded{seconds / 60 % 60, 100} << ':'
             << Padded{seconds % 60, 100} << '.' << Padded{time.value.tv_nsec / 1'000'000, 1000}
             << 'Z';
}

Text& operator<<(Text& out, BuildId id) {
  for (const std::byte byte : id.bytes) out << HexByte{std::to_integer<uint8_t>(byte)};
  return out;
}

void for_each_place(const Record& record, std::span<const uintptr_t> addresses,
                    PlaceVisitor visit) {
  for (const uintptr_t address : addresses)
    visit(place_of(record, address == record.error.instruction ? address : inside_call(address)));
}

void for_each_place(const Record& record, Site site, PlaceVisitor visit) {
  for (const site::Location location : site::sites[site].identity.defining_chain())
    visit(place_of(record, location));
}

void for_each_place(const Record& record, PlaceVisitor visit) {
  const Error& error = record.error;
  if (error.object && error.object->site) for_each_place(record, error.object->site, visit);
  for (const auto addresses : {error.history.allocation, error.history.release, record.stack})
    for_each_place(record, addresses, visit);
}

std::optional<std::string_view> sources_that_fit(const Place& place, const Text& out) {
  // It also covers the names of members, for the shortest lines that a symbolizer gives.
  constexpr size_t kLongestEscape = 6;
  constexpr size_t kRestOfRecord = 512;
  const size_t length = place.function.size() + place.module.size() + place.build_id.bytes.size();
  const auto fits = [&](size_t more) {
    return kLongestEscape * (length + more) + kRestOfRecord <= out.room();
  };
  if (!fits(0)) return std::nullopt;
  const std::string_view sources =
      options.symbolize ? symbolizer::answer_for(place).value_or("") : "";
  return fits(sources.size()) ? sources : "";
}

}  // namespace cling::report
