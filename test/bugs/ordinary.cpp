// ordinary NAME: commits one of the bugs that any memory checker should find.
#include <map>
#include <string_view>

#include "kinds.h"

namespace {

struct Link {
  Link* next;
  char text[24];
};

char elsewhere[256];
void* volatile kept;

// With no terminator.
template <class T>
T* letters(size_t count) {
  T* array = hide(static_cast<T*>(malloc(count * sizeof(T))));
  for (size_t index = 0; index < count; ++index) array[index] = 'k';
  return array;
}

void write_and_free(size_t size, long offset) {
  char* text = letters<char>(size);
  *hide(text + offset) = 0;
  free(text);
}

void read_in_loop(const char* text, size_t count) {
  for (size_t index = 0; index < count; ++index) consume(text[index]);
}

OPAQUE void lose_list() {
  Link* first = nullptr;
  for (int count = 0; count < 50; ++count) first = hide(new Link{first, {}});
}

void write_past_kept_object() {
  int* numbers = letters<int>(9);
  kept = numbers;
  *hide(numbers + 9) = 1;
}

void be_correct() {
  kept = (new Link{new Link{}, {}})->text + 3;
  char* text = letters<char>(11);
  text[10] = 0;
  strcpy(elsewhere, text);
  consume(strnlen(text, 200));
  consume(memchr(text, 'k', 200));
  free(text);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string_view, void (*)()> bugs{
      {"write_after", [] { write_and_free(21, 21); }},
      {"write_after_kept", write_past_kept_object},
      {"write_before", [] { write_and_free(72, -8); }},
      {"loop_after", [] { read_in_loop(letters<char>(40), 90); }},
      {"loop_before", [] { read_in_loop(letters<char>(72) - 8, 40); }},
      {"memcpy_after", [] { memcpy(elsewhere, letters<char>(21), 22); }},
      {"memmove_before", [] { memmove(elsewhere, letters<char>(72) - 8, 40); }},
      {"strlen_after", [] { consume(strlen(letters<char>(21))); }},
      {"wcscpy_after", [] { wcscpy(letters<wchar_t>(3), L"abc"); }},
      {"new_free", [] { free(hide(new Link)); }},
      {"malloc_delete", [] { delete letters<long>(1); }},
      {"array_delete", [] { delete hide(new long[4]); }},
      {"leak", lose_list},
      {"correct", be_correct},
  };
  bugs.at(argv[1])();
}
