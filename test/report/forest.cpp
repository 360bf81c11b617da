// An ordinary program whose recursive copies make chains too long to resolve.

#include <string>
#include <vector>

namespace {

// NOLINTBEGIN(misc-no-recursion)
struct Tree {
  std::string name;
  std::vector<Tree> children;
};

Tree grow(size_t depth) {
  Tree tree{std::string(20 + 17 * depth, 'x'), {}};
  for (size_t count = 0; depth > 0 && count < 2 + depth % 2; ++count)
    tree.children.push_back(grow(depth - 1));
  return tree;
}
// NOLINTEND(misc-no-recursion)

// Still live when the profile is written.
const Tree* volatile kept;

}  // namespace

int main() { kept = new Tree(static_cast<const Tree&>(grow(8))); }
