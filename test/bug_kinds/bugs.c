// One bug of each kind. If no report stops it, it prints whether it had its effect.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kSmall = 40, kPage = 4096, kBig = 1 << 20, kWave = 1000, kWaves = 200, kSecret = 0x5a };

// These are globals so that every mode can see the dangling pointer, and no compiler can.
char* volatile victim;
char* volatile wave[kWave];
volatile size_t wave_size;
volatile char sink;

__attribute__((noinline)) static void allocate(char* volatile* out, size_t size) {
  *out = malloc(size);
}

// The site of every victim and of every wave. If it took the size as a parameter, or had no result
// of its own, it would seem a wrapper, and its callers would become part of the site.
__attribute__((noinline)) size_t allocate_wave(size_t count) {
  for (size_t i = 0; i < count; i++) allocate(&wave[i], wave_size);
  return count;
}

static void fill_wave(size_t size, size_t count) {
  wave_size = size;
  allocate_wave(count);
}

static void free_wave(size_t count) {
  for (size_t i = 0; i < count; i++) {
    free(wave[i]);
    wave[i] = NULL;
  }
}

static bool wave_holds_victim(void) {
  for (size_t i = 0; i < kWave; i++)
    if (wave[i] == victim) return true;
  return false;
}

static bool is_near_a_page_edge(const char* object) {
  return ((uintptr_t)object + 128) % kPage < 256;
}

// An object in the middle of others from its site. A small one is away from any guard page.
static void make_victim(size_t size) {
  const size_t count = size == kBig ? 8 : kWave;
  // In a small heap, each big object would have a reservation of its own, between guard pages.
  if (size == kBig) fill_wave(64 * kBig, 1);
  fill_wave(size, count);
  size_t index = count / 2;
  while (size != kBig && index + 1 < count && is_near_a_page_edge(wave[index])) index++;
  victim = wave[index];
  wave[index] = NULL;
  memset(victim, kSecret, size);
}

static void make_freed_victim(size_t size) {
  make_victim(size);
  free(victim);
}

// Stops with the victim's address in use again, if that comes to pass.
static bool churn_until_reused(void) {
  for (size_t turn = 0; turn < kWaves; turn++) {
    free_wave(kWave);
    fill_wave(kSmall, kWave);
    if (wave_holds_victim()) return true;
  }
  return false;
}

static bool double_free(void) {
  make_freed_victim(kSmall);
  free(victim);
  return true;
}

static bool late_double_free(void) {
  make_freed_victim(kSmall);
  churn_until_reused();
  free(victim);
  return true;
}

static bool invalid_free(void) {
  make_victim(kSmall);
  free(victim + 16);
  return true;
}

static bool reuse_by_another_site(void) {
  make_freed_victim(kSmall);
  for (size_t turn = 0; turn < kWaves; turn++) {
    free_wave(kWave);
    for (size_t i = 0; i < kWave; i++) wave[i] = malloc(kSmall);
    if (wave_holds_victim()) return true;
  }
  return false;
}

static bool immediate_reuse(void) {
  for (size_t turn = 0; turn < kWave; turn++) {
    fill_wave(kSmall, 1);
    if (wave[0] == victim) return true;
    victim = wave[0];
    free_wave(1);
  }
  return false;
}

static bool late_reuse(void) {
  make_freed_victim(kSmall);
  return churn_until_reused();
}

static bool read_after_free(void) {
  make_freed_victim(kSmall);
  return victim[8] == kSecret;
}

static bool write_after_free(void) {
  make_freed_victim(kSmall);
  victim[8] = 1;
  churn_until_reused();
  return true;
}

static bool big_write_after_free(void) {
  make_freed_victim(kBig);
  victim[kBig / 2] = 1;
  return true;
}

static bool write_past_the_end(void) {
  make_victim(kSmall);
  victim[kSmall] = 0;
  free(victim);
  return true;
}

static bool read_past_the_end(void) {
  make_victim(kSmall);
  sink = victim[kSmall];
  free(victim);
  return true;
}

static bool write_before_the_start(void) {
  make_victim(kSmall + 8);
  victim[-1] = 0;
  free(victim);
  return true;
}

static bool big_read_past_the_end(void) {
  make_victim(kBig);
  for (size_t i = 0; i < kPage; i++) sink = victim[kBig + i];
  return true;
}

static bool read_of_empty_object(void) {
  make_victim(0);
  sink = *victim;
  return true;
}

static bool overflow_between_fields(void) {
  make_victim(kSmall);
  struct {
    char name[8];
    char is_admin;
  }* user = (void*)victim;
  volatile size_t length = sizeof user->name + 1;
  memset(user->name, 1, length);
  const bool is_admin = user->is_admin == 1;
  free(victim);
  return is_admin;
}

#define BUG(name) {#name, name}

static const struct {
  const char* name;
  bool (*has_effect)(void);
} kBugs[] = {
    BUG(double_free),           BUG(late_double_free),     BUG(invalid_free),
    BUG(reuse_by_another_site), BUG(immediate_reuse),      BUG(late_reuse),
    BUG(read_after_free),       BUG(write_after_free),     BUG(big_write_after_free),
    BUG(write_past_the_end),    BUG(read_past_the_end),    BUG(write_before_the_start),
    BUG(big_read_past_the_end), BUG(read_of_empty_object), BUG(overflow_between_fields),
};

int main(int argc, char** argv) {
  const bool lists = argc == 2 && strcmp(argv[1], "--list") == 0;
  for (size_t i = 0; argc == 2 && i < sizeof kBugs / sizeof *kBugs; i++) {
    if (lists) puts(kBugs[i].name);
    if (strcmp(argv[1], kBugs[i].name) != 0) continue;
    puts(kBugs[i].has_effect() ? "not caught" : "prevented");
    return 0;
  }
  if (lists) return 0;
  fputs("usage: bugs --list | BUG\n", stderr);
  return 2;
}
