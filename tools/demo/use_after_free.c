// A session is freed while a pointer to it remains. Then a message of the same size arrives.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Session {
  char user[24];
  long is_admin;
};

struct Message {
  char text[32];
};

// Both types come from this one call to malloc, as they do in most real programs.
static void* allocate(size_t size) {
  void* object = malloc(size);
  if (!object) abort();
  return object;
}

int main(void) {
  struct Session* volatile session = allocate(sizeof *session);
  *session = (struct Session){.user = "guest", .is_admin = 0};
  free(session);  // The bug: `session` is used again below.

  struct Message* message = allocate(sizeof *message);
  memset(message->text, 'A', sizeof message->text);

  printf("  the freed session was at %p, the message is at %p\n", (void*)session, (void*)message);
  puts(session->is_admin ? "  the message took over the session: the guest is now an administrator"
                         : "  the session is intact: the guest is still a guest");
  free(message);
  return EXIT_SUCCESS;
}
