#include "site/modules.h"

#include <dlfcn.h>
#include <link.h>

#include "allocate.h"
#include "site/facts.h"

namespace cling::site {
namespace {

// A loaded build of module.c. Unloading it tells the site layer, as the heap's free does.
class Loaded {
 public:
  explicit Loaded(const std::string& name)
      : handle_(dlopen(("site_" + name + ".so").c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
    start_finding_modules([](const void*) { return true; });
  }
  ~Loaded() {
    dlclose(handle_);
    note_release(handle_);
  }
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;

  uintptr_t function() const { return address_of(dlsym(handle_, "call_back")); }
  uintptr_t bias() const { return static_cast<link_map*>(handle_)->l_addr; }

  [[gnu::noinline]] void* site() const {
    static void* volatile result;
    reinterpret_cast<int (*)(void (*)())>(function())(
        [] { result = site_of_call(CLING_CALLER(), 40); });
    return result;
  }

 private:
  void* handle_;
};

Location location_of(uintptr_t address) {
  const os::Hold hold(site_lock);
  return locate(address).value();
}

TEST(Modules, LocationIsAModuleAndAnOffset) {
  const Loaded loaded("first");
  const Location location = location_of(loaded.function());
  EXPECT_EQ(location.offset, loaded.function() - loaded.bias());
  const Module& module = module_of(location.module);
  EXPECT_TRUE(std::string_view(module.path).ends_with("/site_first.so"));
  ASSERT_EQ(module.build_id.size(), 8U);
  EXPECT_EQ(module.build_id.back(), std::byte{0xef});
}

TEST(Modules, ProgramHasAnEmptyPathAndGeneratedCodeHasNoModule) {
  EXPECT_STREQ(module_of(location_of(address_of(&location_of)).module).path, "");
  const int local = 0;
  EXPECT_EQ(location_of(address_of(&local)), (Location{address_of(&local), 0}));
}

TEST(Modules, AnotherLibraryAtTheSameAddressGetsOtherPools) {
  for (const std::string suffix : {"", "_without_id"}) {
    Loaded("first" + suffix).site();  // The meta-heap takes its addresses now.
    std::optional<Loaded> loaded("first" + suffix);
    const uintptr_t address = loaded->function();
    void* site = loaded->site();
    loaded.emplace("second" + suffix);
    ASSERT_EQ(loaded->function(), address) << "the loader chose another address";
    EXPECT_NE(loaded->site(), site);
  }
}

TEST(Modules, LibraryThatComesBackElsewhereFindsItsPools) {
  for (const std::string suffix : {"", "_without_id"}) {
    std::optional<Loaded> loaded("first" + suffix);
    const uintptr_t address = loaded->function();
    void* site = loaded->site();
    loaded.reset();
    const Loaded squatter("second" + suffix);
    loaded.emplace("first" + suffix);
    ASSERT_NE(loaded->function(), address);
    EXPECT_EQ(loaded->site(), site);
  }
}

TEST(Modules, ReleaseOfAnyOtherObjectForgetsNothing) {
  const Loaded loaded("first");
  void* site = loaded.site();
  const uint64_t key = loaded.bias() + identity_of(site).chain[0].offset;
  for (uintptr_t address = 16; address < 1 << 20; address += 16) note_release(pointer_to(address));
  EXPECT_TRUE(routes->find(key)->is_set());
}

}  // namespace
}  // namespace cling::site
