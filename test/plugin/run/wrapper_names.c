// A pool bears the name of the type that was asked of a wrapper, however the program is built.
// DEFINE: %{cc} = %cc -fplugin-arg-cling-wrapper=named_malloc
// DEFINE: %{other} = %S/../inputs/wrappers.c
// DEFINE: %{profile} = env CLING_OPTIONS=profile=%t.json
// DEFINE: %{check} = %names %t.json | FileCheck %s
// DEFINE: %{run} = -o %t && %{profile} %t && %{check}
// DEFINE: %{small} = -ffunction-sections -fdata-sections -Wl,--gc-sections -s
// RUN: %{cc} -O0 %s %{other} %link %{run}
// RUN: %{cc} -O1 -fstack-protector-all -fcf-protection -fno-plt %s %{other} %link %{run}
// RUN: %{cc} -O2 %{small} -Wl,--icf=all %s %{other} %link %{run}
// RUN: %{cc} -O2 %{small} -fno-pic -no-pie %s %{other} %link -fuse-ld=bfd %{run}
// RUN: %{cc} -O2 -g -fdebug-info-for-profiling -masm=intel %s %{other} %link %{run}
// RUN: %{cc} -O2 -fno-omit-frame-pointer %s %{other} %link %{run}
// RUN: %{cc} -O2 -flto %s %{other} %link %{run}
// RUN: %{cc} -O2 -flto=thin -g %s %{other} %link %{run}
//
// The wrappers need no plugin, and their callers may be gone when the profile is written.
// RUN: %plain_cc -O2 -shared -fPIC %{other} -o %t.other.so
// RUN: %{cc} -Os -shared -fPIC %s %t.other.so %link -fuse-ld=bfd -o %t.so
// RUN: %plain_cc %S/../inputs/call_library.c -Wl,--no-as-needed %link -o %t.host
// RUN: %{profile} %t.host %t.so && %{check}
//
// RUN: env CLING_OPTIONS=mode=hardened,profile=%t.json %t && %{check}
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../inputs/wrappers.h"

void* volatile kept;
static volatile size_t two = 2;
static void* (*volatile hook)(size_t) = xmalloc;

#define NEW(T) ((struct T*)xmalloc(sizeof(struct T)))

__attribute__((noinline)) static void* local(size_t size) { return kept = malloc(size); }
__attribute__((noinline)) static void* nested(size_t size) { return memset(local(size), 0, size); }
__attribute__((noinline)) static void* one_size(size_t size) { return kept = malloc(size); }
__attribute__((always_inline)) static inline void* inlined(size_t size) {
  void* object = malloc(size);
  if (object == NULL) abort();
  return object;
}
static void* inlined_twice(size_t size) { return inlined(size); }
static void* inlined_around_unknown(size_t size) { return xmalloc(size); }
static void* words(size_t size) { return xmalloc(size / 8 * sizeof(long)); }
static void* with_more(size_t size) {
  kept = malloc(two * 301 * sizeof(short));
  kept = xmalloc(two * 151 * sizeof(int));
  return malloc(size);
}

int main(void) {
  // CHECK: {{^}}1001 'Cast'
  TYPE(Cast, 1001);
  kept = (struct Cast*)xmalloc(sizeof(struct Cast));
  // CHECK-NEXT: 1002 'Assigned'
  TYPE(Assigned, 1002)* assigned = xmalloc(sizeof *assigned);
  kept = assigned;
  // CHECK-NEXT: 1003 'Macro'
  TYPE(Macro, 1003);
  kept = NEW(Macro);
  // CHECK-NEXT: 1004 'Element'
  TYPE(Element, 502);
  kept = xcalloc(two, sizeof(struct Element));
  // CHECK-NEXT: 1005 'Jumped'
  kept = jumping_malloc(sizeof(TYPE(Jumped, 1005)));
  // CHECK-NEXT: 1006 'Traced'
  kept = traced_malloc(sizeof(TYPE(Traced, 1006)), __FILE__, __LINE__);
  // CHECK-NEXT: 1007 'Declared'
  kept = declared_malloc(kept, sizeof(TYPE(Declared, 1007)));
  // CHECK-NEXT: 1008 'Named'
  kept = named_malloc(kept, sizeof(TYPE(Named, 1008)));
  // CHECK-NEXT: 1009 'Context'
  TYPE(Context, 1009)* context = context_malloc(kept, sizeof *context);
  kept = context;
  // CHECK-NEXT: 1010 'Parameter'
  TYPE(Parameter, 1010)* parameter = NULL;
  get_memory((void**)&parameter, sizeof *parameter);
  kept = parameter;
  // CHECK-NEXT: 1011 'Hooked'
  kept = hook(sizeof(TYPE(Hooked, 1011)));
  // CHECK-NEXT: 1012 'Local'
  kept = local(sizeof(TYPE(Local, 1012)));
  // CHECK-NEXT: 1013 'Nested'
  kept = nested(sizeof(TYPE(Nested, 1013)));
  // CHECK-NEXT: 1014 'Inlined'
  kept = inlined(sizeof(TYPE(Inlined, 1014)));
  // CHECK-NEXT: 1015 'InlinedTwice'
  kept = inlined_twice(sizeof(TYPE(InlinedTwice, 1015)));
  // CHECK-NEXT: 1016 'AroundUnknown'
  kept = inlined_around_unknown(sizeof(TYPE(AroundUnknown, 1016)));

  // The optimiser moves the one size into the wrapper.
  // CHECK-NEXT: 1017 'Left'
  kept = one_size(sizeof(TYPE(Left, 1017)));
  // CHECK-NEXT: 1017 'Right'
  kept = one_size(sizeof(TYPE(Right, 1017)));
  // CHECK-NEXT: 1018 'OnlyCaller'
  kept = called_once(sizeof(TYPE(OnlyCaller, 1018)));

  // A call without a type takes none from its neighbours.
  // CHECK-NEXT: 1019 '{{(xmalloc at .*)?}}'
  kept = xmalloc(1019);
  // CHECK-NEXT: 1020 'Header'
  TYPE(Header, 1018)* header = xmalloc(sizeof *header + two);
  kept = header;
  // CHECK-NEXT: 1024 'Outermost'
  kept = words(sizeof(TYPE(Outermost, 1024)));
  // CHECK-NEXT: 1032 'long'
  kept = words(two * 516);
  // CHECK-NEXT: 1040 'unsigned long'
  kept = malloc(two * 65 * sizeof(uint64_t));
  // CHECK-NEXT: 1048 'void *'
  kept = malloc(131 * sizeof(void*));

  // What else a wrapper allocates keeps its own name.
  // CHECK: 1200 'Result'
  // CHECK-NEXT: 1204 'short'
  // CHECK-NEXT: 1208 'int'
  kept = with_more(sizeof(TYPE(Result, 1200)));
  return 0;
}
