// What mode=hardened+quarantine has beyond the cases of the hardened mode.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "hardened/support.h"

namespace {

char* volatile dangling;

}  // namespace

CASE(mode_has_one_name_in_either_order) {
  restart_with_option("mode=Quarantine+Hardened");
  const char* name = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "cling_mode"))();
  CHECK(strcmp(name, "hardened+quarantine") == 0, "the mode is %s", name);
}

CASE(address_is_not_reused_while_a_pointer_remains) {
  for (const size_t size : Sizes{0, 40, 1000, 100'000, MIB}) {
    dangling = allocate(size) + size / 2;
    free(dangling - size / 2);
    const size_t turns = std::min<size_t>(20'000, 200 * MIB / (size + 1));
    for (size_t turn = 0; turn < turns; ++turn) {
      char* object = allocate(size);
      CHECK(object + size / 2 != dangling, "%zu bytes came back", size);
      free(object);
      if (turn % (turns / 10) == 0) collect();
    }
    expect_report("cling: double-free: ", [size] { free(dangling - size / 2); });
  }
}

CASE(addresses_come_back_once_the_pointers_are_gone) {
  for (const size_t size : Sizes{200, 100'000, MIB}) {
    const size_t before = vm_size();
    for (size_t done = 0; done < 400 * MIB; done += size) free(allocate(size));
    CHECK(vm_size() < before + 200 * MIB, "%zu bytes took %zu MiB", size,
          (vm_size() - before) / MIB);
  }
}

CASE(write_through_a_pointer_that_remains_is_reported_at_a_scan) {
  static char* objects[100];
  allocate_each(objects, 48);
  dangling = objects[50];
  free(dangling);
  const char* report = expect_report("cling: write-after-free: ", [] {
    write_byte(dangling + 8, 1);
    collect();
  });
  expect_in(report, "%p, 8 bytes into the freed", static_cast<void*>(dangling + 8));
}

CASE(access_to_a_dead_bucket_names_the_size_that_was_asked_for) {
  static char* objects[3000];
  allocate_each(objects, 1001);
  std::ranges::for_each(objects, free);
  collect();
  char** revoked = std::ranges::find_if_not(objects, is_readable);
  CHECK(revoked != std::end(objects), "no bucket was revoked");
  expect_in(expect_report("cling: use-after-free: ", [=] { read_byte(*revoked); }),
            "freed 1001-byte object");
}
