// Reads pages in place while the world is stopped, with the help of the stopped threads if it can.
#pragma once

#include <array>
#include <cstddef>

#include "scan/filter.h"
#include "scan/target.h"

namespace cling::scan {

class SharedReading {
 public:
  SharedReading(Target& target, const Filter& filter);

  // A load must be able to read them until finish(), which gives the count of bytes read.
  void add(Extent pages);
  size_t finish();

 private:
  size_t read(Extent pages) const;

  Target& target_;
  const Filter& filter_;
  const bool is_shared_;
  size_t bytes_read_ = 0;
  size_t waiting_bytes_ = 0;
  size_t count_ = 0;
  std::array<Extent, 1024> pieces_;
};

}  // namespace cling::scan
