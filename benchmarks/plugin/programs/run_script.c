// run_script FILE ROUNDS: prints what the JavaScript function `main(rounds)` returns.
#include <duktape.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** words) {
  FILE* file = count == 3 ? fopen(words[1], "r") : NULL;
  char* script = NULL;
  size_t capacity = 0;
  if (file == NULL || getdelim(&script, &capacity, '\0', file) < 0) {
    fputs("usage: run_script READABLE_FILE ROUNDS\n", stderr);
    return 2;
  }
  duk_context* context = duk_create_heap_default();
  int failed = duk_peval_string(context, script);
  if (!failed) {
    duk_get_global_string(context, "main");
    duk_push_int(context, atoi(words[2]));
    failed = duk_pcall(context, 1);
  }
  puts(duk_safe_to_string(context, -1));
  duk_destroy_heap(context);
  return failed;
}
