// call FUNCTION ARGUMENT...: makes one call of a function of libc's. An argument is one of:
//
//   NUMBER             that number
//   stream, wide       a stream on /dev/zero, of bytes, or on /dev/null, of wide characters
//   file               a descriptor of /dev/zero
//   &ARGUMENT          the address of a variable that holds it
//   ...                the rest go in a va_list
//   KIND:COUNT:AT:TEXT an array of COUNT characters, filled with TEXT and then zeroes; the pointer
//                      is AT characters into it. KIND is h on the heap, f freed, or s static, and
//                      in capitals for wide characters.
#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

typedef uintptr_t Word;
typedef Word Function(Word, ...);

enum { kMostArguments = 8, kMissing = 77 };

static Word make_array(char kind, size_t count, long at, const char* text) {
  static wchar_t statics[kMostArguments][1024];
  static int statics_used;
  const size_t unit = isupper(kind) ? sizeof(wchar_t) : 1;
  void* array = tolower(kind) == 's' ? statics[statics_used++] : malloc(count * unit);
  for (size_t index = 0; index < count; ++index) {
    const char letter = index < strlen(text) ? text[index] : '\0';
    if (unit == 1)
      ((char*)array)[index] = letter;
    else
      ((wchar_t*)array)[index] = (unsigned char)letter;
  }
  const Word pointer = (Word)array + at * unit;
  if (tolower(kind) == 'f') free(array);
  return pointer;
}

static Word parse(const char* argument) {
  static Word variable;
  if (strcmp(argument, "stream") == 0) return (Word)fopen("/dev/zero", "r+");
  if (strcmp(argument, "wide") == 0) return (Word)fopen("/dev/null", "r+");
  if (strcmp(argument, "file") == 0) return open("/dev/zero", O_RDWR);
  if (argument[0] == '&') {
    variable = parse(argument + 1);
    return (Word)&variable;
  }
  if (!isalpha(argument[0])) return strtoull(argument, NULL, 0);
  char* rest = NULL;
  const size_t count = strtoul(argument + 2, &rest, 0);
  const long at = strtol(rest + 1, &rest, 0);
  return make_array(argument[0], count, at, rest + 1);
}

static void call(Function* function, const Word* words) {
  function(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]);
}

static void call_with_list(Function* function, Word* words, int place, ...) {
  va_list list;
  va_start(list, place);
  // On both processors a va_list is passed as its address.
  words[place] = (Word)&list;
  call(function, words);
  va_end(list);
}

int main(int argc, char** argv) {
  Function* function = (Function*)dlsym(RTLD_DEFAULT, argv[1]);
  if (function == NULL) return kMissing;
  Word words[2 * kMostArguments] = {0};
  int list = -1;
  for (int index = 0; index < argc - 2; ++index) {
    if (strcmp(argv[index + 2], "...") == 0)
      list = index;
    else
      words[index] = parse(argv[index + 2]);
  }
  if (list < 0)
    call(function, words);
  else
    call_with_list(function, words, list, words[list + 1], words[list + 2], words[list + 3]);
  // No check at exit may stand in for the one in the call.
  _exit(EXIT_SUCCESS);
}
