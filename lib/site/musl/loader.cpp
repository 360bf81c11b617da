// musl never unloads a module, so a list that only grows will do. It learns of new ones from
// dl_iterate_phdr, which here holds no lock while it calls back. That waits only for a dlopen that
// is mapping files, which from musl 1.2.2 on does not use our malloc.

#include "site/musl/loader.h"

#include <atomic>

#include "os/threads.h"
#include "site/loaded.h"
#include "support/meta_heap.h"

namespace cling::site::loader {
namespace {

struct Node {
  Loaded module;
  std::atomic<const UnwindIndex*> made_index = nullptr;
  // Set once.
  std::atomic<Node*> next = nullptr;
};

// In the loader's order, after this empty one.
constinit Node head{};
constinit std::atomic<uint32_t> is_forking = 0;

// A failed dlopen takes its link_maps off the list again, so none is followed before this call has
// come to it. Threads that race here add the same modules.
void add_new_modules() {
  // Past this, a module that has come since the fork began counts as generated code.
  constexpr int kMillisecondsToWait = 2000;
  for (int waits = 0; is_forking != 0; ++waits) {
    if (waits == kMillisecondsToWait) return;
    os::wait_a_millisecond_while(is_forking, 1);
  }
  Node* last = &head;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* context) {
        Node*& node = *static_cast<Node**>(context);
        if (node->next == nullptr) {
          const link_map& map = node == &head ? program_map() : *node->module.map->l_next;
          Node* added = meta_heap::create<Node>();
          if (added == nullptr) return 1;
          added->module = describe(map, {info->dlpi_phdr, info->dlpi_phnum});
          added->module.made_index = &added->made_index;
          Node* expected = nullptr;
          node->next.compare_exchange_strong(expected, added);
        }
        node = node->next;
        return 0;
      },
      &last);
}

// The node with the address, or else the last.
const Node& search(const Node* node, uintptr_t address) {
  while (!node->module.addresses.contains(address) && node->next != nullptr) node = node->next;
  return *node;
}

bool is_last_loaded(const Node& node) {
  return &node != &head && next_link_map(*node.module.map) == nullptr;
}

}  // namespace

void start() { add_new_modules(); }

std::optional<Loaded> find(uintptr_t address) {
  const Node* node = &search(&head, address);
  if (!node->module.addresses.contains(address) && !is_last_loaded(*node)) {
    add_new_modules();
    node = &search(node, address);
  }
  return node->module.addresses.contains(address) ? std::optional(node->module) : std::nullopt;
}

void begin_fork() {
  if (!os::is_static_program() && !os::is_single_threaded()) find(0);
  is_forking = 1;
}

void end_fork() { is_forking = 0; }

void note_release(const void* /*pointer*/) {}
void lose_sight_of_frees() {}
void lock_for_fork() {}
void unlock_after_fork() {}

}  // namespace cling::site::loader
