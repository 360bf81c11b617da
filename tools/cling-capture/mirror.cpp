#include "mirror.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <deque>
#include <map>

#include "os/pages.h"
#include "site/call_marks.h"
#include "site/facts.h"
#include "site/imports.h"
#include "site/unwind_index.h"
#include "support/assert.h"

namespace cling::capture::mirror {
namespace {

// Of processor time. The largest programs need well under one.
constexpr int kSeconds = 10;

struct Part {
  Extent pages;
  // Its pages start as the file has them, and get the target's pointers when they are first read.
  bool is_writable;
  std::vector<bool> is_updated;
};

// A module, as it lies here.
struct Image {
  const Module* module = nullptr;
  Extent extent;
  link_map map{};
  std::vector<Part> parts;
  std::atomic<const site::UnwindIndex*> made_index = nullptr;
};

Target* target = nullptr;
const Runtime* runtime = nullptr;
std::span<const Module> modules;
size_t page_size = 0;
// One for each module, and the same by where they end.
std::deque<Image> images;
std::map<uintptr_t, Image*> images_by_end;

// The rules trust unwind tables. They take no lock and do not call malloc, so one can be left
// at any point.
sigjmp_buf way_out;
volatile sig_atomic_t is_judging = 0;
volatile sig_atomic_t is_out_of_time = 0;

void leave_judge(int number) {
  if (number == SIGPROF) is_out_of_time = 1;
  if (is_judging != 0) siglongjmp(way_out, 1);
  if (number != SIGPROF) std::signal(number, SIG_DFL);
}

Image& image_of(const Module& module) { return images[&module - modules.data()]; }

// Zero if no module has it.
uintptr_t here(uintptr_t address) {
  const Module* module = module_at(modules, address);
  if (module == nullptr || image_of(*module).extent.empty()) return 0;
  return image_of(*module).extent.begin + (address - module->extent.begin);
}

Image* image_at(uintptr_t address) {
  // That is how the rules ask for Cling's module.
  if (address == address_of(&site::judge)) return &image_of(*runtime->module);
  const auto found = images_by_end.upper_bound(address);
  return found != images_by_end.end() && found->second->extent.contains(address) ? found->second
                                                                                 : nullptr;
}

void map_segment(Image& image, const Elf64_Phdr& segment) {
  const Extent bytes = Extent::at(image.map.l_addr + segment.p_vaddr, segment.p_filesz);
  if (bytes.empty() || bytes.within(image.extent) != bytes) return;
  const Extent pages = bytes.outer(page_size);
  const bool is_writable = (segment.p_flags & PF_W) != 0;
  if (mmap(pointer_to(pages.begin), pages.size(), PROT_READ | (is_writable ? PROT_WRITE : 0),
           MAP_PRIVATE | MAP_FIXED, image.module->binary.file.descriptor(),
           static_cast<off_t>(align_down(segment.p_offset, page_size))) != MAP_FAILED)
    image.parts.push_back({pages, is_writable, std::vector<bool>(pages.size() / page_size)});
}

void map_image(Image& image, const Module& module) {
  image.module = &module;
  void* start = mmap(nullptr, module.extent.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return;
  image.extent = Extent::at(address_of(start), module.extent.size());
  images_by_end[image.extent.end] = &image;
  image.map.l_addr = image.extent.begin - (module.extent.begin - module.load_bias);
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type == PT_LOAD && module.binary.file) map_segment(image, segment);
    if (segment.p_type == PT_DYNAMIC)
      image.map.l_ld = pointer_to<Elf64_Dyn>(image.map.l_addr + segment.p_vaddr);
  }
}

// The rules follow the global offset table.
void update_page(const Image& image, uintptr_t page) {
  const uintptr_t there = image.module->extent.begin + (page - image.extent.begin);
  if (!target->has_page(there)) return;
  const std::span words(pointer_to<uintptr_t>(page), page_size / sizeof(uintptr_t));
  target->read(there, std::as_writable_bytes(words));
  for (uintptr_t& word : words)
    if (const uintptr_t moved = here(os::address_in(word))) word = moved;
}

// Each question has its own.
template <class Answer, auto kLearn>
Answer recall(site::CodeReader& code, uintptr_t address) {
  static std::array<std::pair<uintptr_t, Answer>, 16384> answers;
  auto& [known, answer] = answers[address % answers.size()];
  if (known != address) {
    known = 0;
    answer = kLearn(code, address);
    known = address;
  }
  return answer;
}

[[gnu::noinline]] Verdict judge_unguarded(site::Chain chain, size_t size, SizeArgument argument,
                                          bool may_be_constant) {
  site::CodeReader code;
  is_judging = 1;
  // The rules look for marks in inner frames once they have seen one end a chain.
  for (size_t length = 1; length < chain.size(); ++length)
    site::read_marks(code, chain.first(length));
  const site::Verdict verdict = site::judge(code, chain, size, argument, may_be_constant);
  is_judging = 0;
  return {verdict.kind, verdict.rule, std::string(verdict.name)};
}

}  // namespace

void start(Target& its_target, const Runtime& its_runtime, std::span<const Module> its_modules) {
  target = &its_target;
  runtime = &its_runtime;
  modules = its_modules;
  page_size = sysconf(_SC_PAGESIZE);
  for (const Module& module : modules) map_image(images.emplace_back(), module);

  struct sigaction action{};
  action.sa_handler = leave_judge;
  action.sa_flags = SA_NODEFER | SA_RESTART;
  for (const int number : {SIGSEGV, SIGBUS, SIGPROF}) sigaction(number, &action, nullptr);
  const itimerval limit{{}, {kSeconds, 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

std::optional<Verdict> judge(site::Chain chain, size_t size, SizeArgument argument,
                             bool may_be_constant) {
  std::array<uintptr_t, site::kLongestChain> addresses{};
  for (size_t index = 0; index < chain.size(); ++index) {
    const Image* image = image_at(addresses[index] = here(chain[index]));
    if (image == nullptr || image->parts.empty()) return std::nullopt;
  }
  if (is_out_of_time != 0 || sigsetjmp(way_out, 0) != 0) {
    is_judging = 0;
    return std::nullopt;
  }
  return judge_unguarded({addresses.data(), chain.size()}, size, argument, may_be_constant);
}

}  // namespace cling::capture::mirror

using namespace cling::capture::mirror;  // NOLINT(google-build-using-namespace)

bool cling::os::is_readable(uintptr_t address) {
  Image* image = image_at(address);
  if (image == nullptr) return false;
  for (Part& part : image->parts) {
    if (!part.pages.contains(address)) continue;
    auto is_updated = part.is_updated[(address - part.pages.begin) / capture::mirror::page_size];
    if (part.is_writable && !is_updated)
      update_page(*image, align_down(address, capture::mirror::page_size));
    is_updated = true;
    return true;
  }
  return false;
}

// For the index of a module that has none.
void* cling::meta_heap::allocate(size_t size, size_t /*alignment*/) {
  void* memory =
      mmap(nullptr, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void cling::fail_assertion(const char* /*condition*/, const char* /*file*/, unsigned /*line*/) {
  leave_judge(SIGABRT);
  std::abort();
}

namespace cling::site {

std::optional<Loaded> find_loaded(uintptr_t address) {
  Image* image = image_at(address);
  if (image == nullptr) return std::nullopt;
  Loaded loaded{&image->map, image->extent, nullptr};
  if (image->parts.empty()) return loaded;
  if (const Elf64_Phdr* index = image->module->segment(PT_GNU_EH_FRAME))
    loaded.unwind_index = pointer_to(image->map.l_addr + index->p_vaddr);
  loaded.made_index = &image->made_index;
  return loaded;
}

std::span<const os::Segment> Loaded::segments() const {
  return image_at(addresses.begin)->module->segments;
}

bool is_in_module(uintptr_t address) { return image_at(address) != nullptr; }

bool are_in_one_module(uintptr_t first, uintptr_t second) {
  return is_in_module(first) && image_at(first) == image_at(second);
}

bool is_in_go_module(uintptr_t address) {
  return is_in_module(address) && image_at(address)->module->has_go_code;
}

std::array<uintptr_t, 10> functions_returning_first_argument() {
  std::array functions = runtime->layout.copying_functions;
  for (uintptr_t& function : functions) function = here(function);
  return functions;
}

FrameRule frame_rule_of(CodeReader& code, uintptr_t return_address) {
  return recall<FrameRule, learn_frame_rule>(code, return_address);
}

bool is_returning(CodeReader& code, uintptr_t return_address) {
  return recall<bool, may_return_pointer>(code, return_address);
}

ArgumentFlow argument_flow_of(CodeReader& code, uintptr_t return_address) {
  return recall<ArgumentFlow, trace_arguments>(code, return_address);
}

uintptr_t callee_of(CodeReader& code, uintptr_t return_address) {
  return find_callee(code, return_address);
}

}  // namespace cling::site
