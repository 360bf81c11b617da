// Sites that call the allocator themselves stay apart, and reuse their own addresses.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstring>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "isolation/waves.h"

// They take most of the time that compiling this group does, so test/toolchains asks for fewer.
#ifndef MANY_SITES
#define MANY_SITES 1500
#endif

namespace {

void* (*volatile malloc_pointer)(size_t) = malloc;

template <size_t N>
OPAQUE void numbered_site(void** out, size_t count, size_t size) {
  DISTINCT(N);
  for (size_t i = 0; i < count; i++) out[i] = hide(malloc(size));
}

template <size_t... N>
void wave_numbered_sites(std::index_sequence<N...>) {
  static const Fill fills[] = {numbered_site<N>...};
  for (size_t turn = 0; turn < 2 * COUNT(fills); turn++)
    wave({fills[turn % COUNT(fills)]}, turn % COUNT(fills), 48, 8);
}

// Grows a few buffers to 4 MiB, then shrinks them, and records every range on the way.
template <size_t Owner>
OPAQUE void resize_wave() {
  void* buffers[4] = {};
  for (int step = 0; step < 37; step++)
    for (void*& p : buffers) {
      size_t size = 4 * MIB >> std::abs(step - 18);
      ledger.record(p = hide(realloc(p, size)), size, Owner);
    }
  for (void* p : buffers) free(p);
}

}  // namespace

// Sizes and history

#define TWO_MALLOC_SITES SITE(malloc(size)), SITE(malloc(size))

CASE(small_sizes) { expect_apart(TWO_MALLOC_SITES, {1, 16, 48, 128, 500, 2000, 8 * KIB - 1}); }
CASE(medium_sizes) { expect_apart(TWO_MALLOC_SITES, {8 * KIB, 8 * KIB + 1, 20 * KIB, 300 * KIB}); }
CASE(large_sizes) { expect_apart(TWO_MALLOC_SITES, {2 * MIB, 5 * MIB + 1, 70 * MIB}); }
CASE(after_malloc_trim) {
  expect_apart(TWO_MALLOC_SITES, kTypical, [] { malloc_trim(0); });
}

// Two sites that never share a size: freed memory must not be carved up anew either.
CASE(different_sizes) {
  Site a = SITE(malloc(size)), b = SITE(malloc(size));
  for (size_t size : {4 * MIB, 64 * KIB, KIB, size_t{64}, 2 * KIB, 128 * KIB})
    wave(a, 0, size), wave(b, 1, size / 4 * 3);
  ledger.expect_owners_apart();
}

CASE(after_heavy_churn) {
  expect_apart(TWO_MALLOC_SITES, {48, 20 * KIB}, [] {
    static uint64_t random = 1;
    for (int i = 0; i < 40; i++) wave(SITE(malloc(size)), 2, random_size(&random, 17), 500);
  });
}

CASE(after_thread_exit) {
  const Site sites[] = {TWO_MALLOC_SITES};
  for (size_t size : kTypical)
    for (size_t turn = 0; turn < 9; turn++) {
      auto run = [&] { wave(sites[turn % 2], turn % 2, size); };
      turn % 3 == 2 ? run() : std::thread(run).join();
    }
  ledger.expect_owners_apart();
}

CASE(after_cross_thread_free) {
  const Site sites[] = {TWO_MALLOC_SITES};
  for (size_t size : kTypical)
    for (size_t turn = 0; turn < 4; turn++) {
      allocate(sites[0], 0, size, wave_length(size));
      std::thread([&] {
        std::for_each_n(objects, wave_length(size), free);
        wave(sites[1], 1, size);
      }).join();
      wave(sites[1], 1, size);
    }
  ledger.expect_owners_apart();
}

CASE(many_sites) {
  wave_numbered_sites(std::make_index_sequence<MANY_SITES>());
  ledger.expect_owners_apart();
}

// Unmapping a freed block would let the kernel give its address to anyone.
CASE(freed_range_is_not_mapped_again) {
  auto unmap = [](void* p) { munmap(p, 4 * MIB); };
  Fill map = FILL(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (size_t size : {4 * MIB, 200 * MIB}) wave(SITE(malloc(size)), 0, size);
  wave({map, unmap}, 1, 4 * MIB, 400);
  ledger.expect_owners_apart();
}

// Owned by its start address, a range may only overlap ranges that begin where it does.
CASE(same_site_keeps_offsets) {
  Site site = SITE(malloc(size));
  uint64_t random = 1;
  for (int turn = 0; turn < 300; turn++) {
    size_t size = random_size(&random, 22), count = std::min<size_t>(wave_length(size), 1000);
    site.fill(objects, count, size);
    std::for_each_n(objects, count,
                    [=](void* p) { ledger.record(p, size, uintptr_t(p)), free(p); });
  }
  ledger.expect_owners_apart();
}

// Entry points

CASE(via_calloc) { EXPECT_APART(calloc(1, size)); }
CASE(via_realloc_of_null) { EXPECT_APART(realloc(hide(nullptr), size)); }
CASE(via_reallocarray) { EXPECT_APART(reallocarray(hide(nullptr), 1, size)); }
CASE(via_posix_memalign) { EXPECT_APART(posix_memalign(&out[i], 64, size) ? nullptr : out[i]); }
CASE(via_aligned_alloc) { EXPECT_APART(aligned_alloc(256, (size + 255) / 256 * 256)); }
CASE(via_function_pointer) { EXPECT_APART(malloc_pointer(size)); }
CASE(via_new) { expect_new_apart(); }

CASE(via_new_array) {
  expect_apart({FILL(new char[size]), destroy_array}, {FILL(new char[size]), destroy_array});
}

CASE(via_new_nothrow) {
  expect_apart({FILL(new (std::nothrow) char[size]), destroy_array},
               {FILL(new (std::nothrow) char[size]), destroy_array});
}

CASE(via_new_aligned) {
  constexpr static std::align_val_t kWide{128};
  auto drop = [](void* p) { operator delete(p, kWide); };
  expect_apart({FILL(operator new(size, kWide)), drop}, {FILL(operator new(size, kWide)), drop});
}

CASE(via_realloc_resizing) {
  for (int round = 0; round < 3; round++) resize_wave<0>(), resize_wave<1>();
  ledger.expect_owners_apart();
}

CASE(strdup_vs_struct) {
  static Message message;
  memset(message.text, 'x', sizeof message.text - 1);
  expect_apart(SITE(malloc(sizeof(Message))), SITE(strdup(message.text)), {sizeof(Message)});
}

CASE(string_vs_polymorphic_class) {
  static std::optional<std::string> strings[kMaxWave];
  static size_t dropped;
  Site string = {FILL(strings[i].emplace(size - 1, 'x').data()),
                 [](void*) { strings[dropped++ % kMaxWave].reset(); }};
  expect_apart({FILL(new Shape), destroy<Shape>}, string, {sizeof(Shape)});
}

CASE(library_replaced_at_same_address) {
  Fill first = nullptr;
  for (size_t turn = 0; turn < 4; turn++) {
    void* plugin = dlopen(turn % 2 ? "plugin-2.so" : "plugin-1.so", RTLD_NOW);
    CHECK(plugin, "%s", dlerror());
    Fill fill = reinterpret_cast<Fill>(dlsym(plugin, "plugin_fill"));
    if (!first) first = fill;
    CHECK(fill && fill == first, "setup: the second library landed elsewhere");
    for (size_t size : kTypical) wave({fill}, turn % 2, size);
    dlclose(plugin);
  }
  ledger.expect_owners_apart();
}

// Reuse

CASE(reuses_own_small) { expect_reuse(SITE(malloc(size)), 48); }
CASE(reuses_own_medium) { expect_reuse(SITE(malloc(size)), 20 * KIB); }
CASE(reuses_own_large) { expect_reuse(SITE(malloc(size)), 5 * MIB); }

CASE(reuses_own_across_threads) {
  for (int turn = 0; turn < 200; turn++) {
    std::thread(wave, SITE(malloc(size)), 0, 48, 1000).join();
    if (turn % 8 == 0) collect();
  }
  ledger.expect_reuse();
}
