// bugs BUG SIZE makes one mistake through a tagged pointer. A BUG may name an instruction, which
// then touches a freed object.
#include <stdlib.h>
#include <string.h>

#include "processor.h"

#define TRY(name, instruction) \
  if (strcmp(bug, name) == 0)  \
  __asm__ volatile(".arch armv8.3-a+sve\n" instruction : : "r"(object) : "x8", "x9", "v0", "memory")

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const char* bug = arguments[1];
  const size_t size = strtoul(arguments[2], NULL, 0);
  char* volatile plain = malloc(size);
  char* volatile object = tagged(plain);
  if (strcmp(bug, "free") == 0) free(object);
  if (strcmp(bug, "realloc") == 0) object = realloc(object, 2 * size);
  if (strcmp(bug, "overflow") == 0) object[size] = 1;
  free(plain);
  if (strcmp(bug, "read") == 0) return object[0];
  if (strcmp(bug, "write") == 0) object[0] = 1;

  TRY("ldp", "ldp x8, x9, [%0]");
  TRY("ldrsw", "ldrsw x9, [%0]");
  TRY("ldr-q", "ldr q0, [%0]");
  TRY("ldar", "ldar x9, [%0]");
  TRY("ldapr", "ldapr x9, [%0]");
  TRY("ld1", "ld1 {v0.16b}, [%0]");
  TRY("ldr-z", "ldr z0, [%0]");
  TRY("stp", "stp xzr, xzr, [%0]");
  TRY("str-q", "str q0, [%0]");
  TRY("stlr", "stlr xzr, [%0]");
  TRY("st1", "st1 {v0.16b}, [%0]");
  TRY("str-z", "str z0, [%0]");
  // For this one, qemu-user gives the address of the latest branch's target.
  TRY("dc-zva", "b 1f\n1: dc zva, %0");
  return 0;
}
