// In a C program, operator new[] is the call that starts the runtime. With an argument, the array
// goes to operator delete.
#include <stddef.h>

void* new_array(size_t size) __asm__("_Znam");
void delete_array(void* object) __asm__("_ZdaPv");
void delete_single(void* object) __asm__("_ZdlPv");

static void* array;

static void allocate(void) { array = new_array(10); }
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = allocate;

int main(int argc, char** argv) {
  (void)argv;
  (argc > 1 ? delete_single : delete_array)(array);
}
