/* The commonest leak: the only pointer is a variable of a function that has returned. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void drop(const char* text) {
  char* copy = strdup(text); /* Line 7. */
  puts(copy);
}

int main(int argc, char** argv) {
  char* own[12];
  own[0] = malloc(100);
  /* Copies at every depth that exit's frames will cover. */
  for (int index = 1; index < 12; ++index) ((char* volatile*)own)[index] = own[0];
  strcpy(own[0], "main");
  puts(own[0]);
  drop(argv[argc - 1]);
  return 3;
}
