// Makes seven errors, each three times.
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Counted {
  ~Counted() { ++number; }
  int number = 0;
};

int main() {
  char copy[64] = {};
  errno = 7;
  for (int round = 0; round < 3; ++round) {
    char* small = static_cast<char*>(malloc(10));
    strcpy(small, "0123456789");
    memcpy(copy, small, 11);
    free(small);

    char* full = static_cast<char*>(malloc(16));
    memset(full, 0, 24);
    free(full);

    char scrap[64];
    char* freed = strdup("gone");
    free(freed);
    memcpy(scrap, freed, 5);
    freed = strdup("gone too");
    free(freed);
    snprintf(scrap, sizeof scrap, "%.4s", freed);

    free(new int);
    delete new Counted[3];
  }
  printf("%s errno=%d\n", copy, errno);
}
