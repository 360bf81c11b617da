// musl never unloads a module, so a list that only grows will do. It learns of new ones from
// dl_iterate_phdr, which here holds no lock while it calls back. That waits only for a dlopen that
// is mapping files, which from musl 1.2.2 on does not use our malloc.

#include <atomic>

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

// A failed dlopen takes its link_maps off the list again, so none is followed before this call has
// come to it. Threads that race here add the same modules.
void add_new_modules() {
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

void note_release(const void* /*pointer*/) {}
void lose_sight_of_frees() {}
void lock_for_fork() {}
void unlock_after_fork() {}

}  // namespace cling::site::loader
