// Shapes of use after free in C++, run as those of bugs.c are.
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace {

bool is_bug;
volatile long sink;

struct Shape {
  virtual ~Shape() = default;
  virtual long corners() const = 0;
};

struct Square : Shape {
  long corners() const override { return 4; }
};

void virtual_call() {
  std::unique_ptr<Shape> owner = std::make_unique<Square>();
  const Shape* shape = owner.get();
  if (is_bug) owner.reset();
  sink = shape->corners();
}

void iterator_after_growth() {
  std::vector<long> numbers(4);
  auto first = numbers.begin();
  numbers.resize(1000);
  if (!is_bug) first = numbers.begin();
  sink = *first;
}

void erased_node() {
  std::map<int, long> table{{1, 10}, {2, 20}};
  const auto found = table.find(1);
  table.erase(is_bug ? 1 : 2);
  sink = found->second;
}

void view_of_string() {
  std::string text(100, 'x');
  const std::string_view view = text;
  if (is_bug) std::string().swap(text);
  sink = static_cast<long>(view.find('y'));
}

void deleted_array() {
  long* numbers = new long[64]();
  if (is_bug) delete[] numbers;
  numbers[63] = 1;
  if (!is_bug) delete[] numbers;
}

void captured_pointer() {
  auto owner = std::make_shared<long>(7);
  const std::function<long()> callback = [raw = owner.get(), kept = is_bug ? nullptr : owner] {
    return *raw;
  };
  owner.reset();
  sink = callback();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  is_bug = std::string_view(argv[2]) == "bug";
  const std::map<std::string_view, void (*)()> shapes{
      {"virtual_call", virtual_call},   {"iterator_after_growth", iterator_after_growth},
      {"erased_node", erased_node},     {"view_of_string", view_of_string},
      {"deleted_array", deleted_array}, {"captured_pointer", captured_pointer}};
  shapes.at(argv[1])();
}
