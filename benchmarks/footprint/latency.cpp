// The time of single calls while a heap grows to `mib`.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "workload.h"

namespace {

void report_tail(const std::string& prefix, std::vector<float>& seconds) {
  std::ranges::sort(seconds);
  report((prefix + "p999").c_str(), 1e6 * seconds[seconds.size() * 999 / 1000]);
  report((prefix + "worst").c_str(), 1e6 * seconds.back());
  report((prefix + "slow").c_str(), seconds.end() - std::ranges::upper_bound(seconds, 1e-3F));
}

}  // namespace

void latency() {
  size_t sites = number("sites");
  Sizes sizes;
  Random random(1);
  size_t count = std::max<size_t>(sizes.count_in(number("mib") * kMiB), 1);
  // An allocator can leave a huge page's fault to the program, so the first write is timed too.
  std::vector<float> calls(count), with_write(count);
  for (size_t i = 0; i < count; i++) {
    size_t site = i % sites, size = sizes.pick(random);
    auto start = Clock::now();
    void* object = allocate_at(site, size);
    calls[i] = seconds_since(start);
    static_cast<volatile char*>(object)[size / 2] = 1;
    with_write[i] = seconds_since(start);
    std::memset(object, 1, size);
    // A site's ranges get huge pages only once it has freed one that it filled.
    if (i < sites) std::free(object);
  }
  report_tail("", calls);
  report_tail("written_", with_write);
}
