// Statistics and profiles: glibc's and jemalloc's functions, those of cling.h, and the output at
// exit.

#include "api/statistics.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "api/export.h"
#include "api/runtime.h"
#include "cling.h"
#include "heap/central.h"
#include "modes/counting/counting.h"
#include "modes/counting/counts.h"
#include "modes/counting/profile.h"
#include "os/output.h"
#include "os/threads.h"
#include "report/standard_error.h"
#include "scan/scanner.h"
#include "site/sites.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling {
namespace {

cling_stats gather() {
  const heap::Census census = mode().census(heap::Effort::kExact);
  const counting::Usage& totals = counting::totals();
  const scan::Statistics scans = scan::statistics();
  return {
      .live_objects = census.live_objects,
      .live_bytes = census.live_bytes,
      .free_bytes = census.free_bytes,
      .releasable_bytes = census.releasable_bytes,
      .address_bytes = census.address_bytes,
      .reserved_bytes = heap::central::reserved_bytes(),
      .meta_bytes = meta_heap::used_bytes(),
      .pools = site::sites->count(),
      .is_counting = counting::is_on() ? 1U : 0U,
      .allocations = totals.allocations,
      .allocated_bytes = totals.allocated_bytes,
      .peak_bytes = totals.peak_bytes,
      .scans = scans.scans,
      .failed_scans = scans.failed_scans,
      .total_pause_nanoseconds = scans.total_pause_nanoseconds,
      .longest_pause_nanoseconds = scans.longest_pause_nanoseconds,
      .scanned_bytes = scans.scanned_bytes,
      .reclaimed_bytes = scans.reclaimed_bytes,
      .pinned_bytes = scans.pinned_bytes,
      .overflow_pools = site::sites->overflow_count(),
  };
}

void for_each_figure(Callback<void(const char* name, uint64_t value)> line) {
  const cling_stats stats = gather();
  if (stats.is_counting != 0) {
    line("allocations", stats.allocations);
    line("allocated bytes", stats.allocated_bytes);
    line("peak bytes", stats.peak_bytes);
  }
  line("live objects", stats.live_objects);
  line("live bytes", stats.live_bytes);
  line("free bytes", stats.free_bytes);
  line("releasable bytes", stats.releasable_bytes);
  line("address bytes", stats.address_bytes);
  line("reserved bytes", stats.reserved_bytes);
  line("meta bytes", stats.meta_bytes);
  line("pools", stats.pools);
  if (stats.overflow_pools != 0) line("overflow pools", stats.overflow_pools);
  if (stats.scans == 0) return;
  line("scans", stats.scans);
  line("failed scans", stats.failed_scans);
  line("total pause us", stats.total_pause_nanoseconds / 1000);
  line("longest pause us", stats.longest_pause_nanoseconds / 1000);
  line("scanned bytes", stats.scanned_bytes);
  line("reclaimed bytes", stats.reclaimed_bytes);
  line("pinned bytes", stats.pinned_bytes);
}

void print_summary(int descriptor) {
  const os::HarmlessWrites harmless;
  Text out(descriptor);
  out << "cling: statistics of process " << static_cast<unsigned>(os::process_id()) << ", mode "
      << cling_mode() << '\n';
  for_each_figure([&out](std::string_view name, uint64_t value) {
    constexpr std::string_view kColumn = "                  ";
    out << "  " << name << std::string_view(kColumn.data(), kColumn.size() - name.size()) << value
        << '\n';
  });
}

void write_to_standard_error(void* /*context*/, const char* text) {
  os::write_all(os::kStandardError, text);
}

template <class Info, class Field>
Info describe_as_glibc(Field largest) {
  const heap::Census census = mode().census(heap::Effort::kExact);
  const auto fit = [largest](size_t value) {
    return static_cast<Field>(std::min(value, static_cast<size_t>(largest)));
  };
  Info info{};
  info.arena = fit(census.live_bytes + census.free_bytes);
  info.uordblks = fit(census.live_bytes);
  info.fordblks = fit(census.free_bytes);
  info.keepcost = fit(census.releasable_bytes);
  return info;
}

}  // namespace

void print_statistics() { print_summary(os::kStandardError); }
GlibcInfo glibc_info() { return describe_as_glibc<GlibcInfo>(INT_MAX); }
GlibcInfo2 glibc_info2() { return describe_as_glibc<GlibcInfo2>(SIZE_MAX); }

void write_statistics_at_exit() {
  if (options.stats) print_summary(report::standard_error::descriptor());
  const std::string_view path = options.profile;
  if (path.empty()) return;
  const int error = counting::write_profile(path, counting::RelativeTo::kOrigin, true);
  if (error == 0) return;
  const char* reason = std::strerror(error);
  report::warn([&](Text& out) { out << "cannot write the profile " << path << ": " << reason; });
}

}  // namespace cling

void cling_get_stats(cling_stats* stats, size_t size) {
  const cling_stats known = cling::gather();
  std::memset(stats, 0, size);
  std::memcpy(stats, &known, std::min(size, sizeof known));
}

int cling_write_profile(const char* path) {
  using namespace cling::counting;
  const bool is_ours = cling::is_process_malloc();
  int error = ENOTSUP;
  if (is_on() && path != nullptr) {
    error = write_profile(path, RelativeTo::kWorkingDirectory, is_ours);
  } else if (is_on()) {
    const std::string_view option = cling::options.profile;
    error = option.empty() ? EINVAL : write_profile(option, RelativeTo::kOrigin, is_ours);
  }
  if (error == 0) return 0;
  errno = error;
  return -1;
}

extern "C" {

CLING_EXPORT cling::GlibcInfo2 mallinfo2() noexcept { return cling::glibc_info2(); }

CLING_EXPORT cling::GlibcInfo mallinfo() noexcept { return cling::glibc_info(); }

CLING_EXPORT cling::GlibcInfo __libc_mallinfo() noexcept { return cling::glibc_info(); }

CLING_EXPORT void malloc_stats() noexcept { cling::print_statistics(); }

// The elements are those of glibc's totals, with one of Cling's own.
CLING_EXPORT int malloc_info(int options, FILE* stream) noexcept {
  if (options != 0) {
    errno = EINVAL;
    return -1;
  }
  const cling_stats stats = cling::gather();
  const int length = std::fprintf(
      stream,
      "<malloc version=\"1\">\n"
      "<cling mode=\"%s\" pools=\"%lu\" objects=\"%lu\" live=\"%lu\" meta=\"%lu\"/>\n"
      "<total type=\"fast\" count=\"0\" size=\"0\"/>\n"
      "<total type=\"rest\" size=\"%lu\"/>\n"
      "<total type=\"mmap\" count=\"0\" size=\"0\"/>\n"
      "<system type=\"current\" size=\"%lu\"/>\n"
      "<aspace type=\"total\" size=\"%lu\"/>\n"
      "</malloc>\n",
      cling_mode(), stats.pools, stats.live_objects, stats.live_bytes, stats.meta_bytes,
      stats.free_bytes, stats.live_bytes + stats.free_bytes, stats.reserved_bytes);
  return length < 0 ? -1 : 0;
}

}  // extern "C"

// jemalloc's function, with Cling's figures. Of its flags only J, for JSON, means anything.
CLING_INTERPOSER void malloc_stats_print(void (*write)(void*, const char*), void* context,
                                         const char* flags) noexcept {
  if (write == nullptr) write = cling::write_to_standard_error;
  const bool is_json = flags != nullptr && std::string_view(flags).find('J') != SIZE_MAX;
  std::array<char, 80> line{};
  std::snprintf(line.data(), line.size(),
                is_json ? R"({"cling": {"mode": "%s")" : "cling: statistics, mode %s\n",
                cling_mode());
  write(context, line.data());
  cling::for_each_figure([&](const char* name, uint64_t value) {
    std::snprintf(line.data(), line.size(), is_json ? R"(, "%s": %lu)" : "  %-18s%lu\n", name,
                  value);
    write(context, line.data());
  });
  if (is_json) write(context, "}}\n");
}
