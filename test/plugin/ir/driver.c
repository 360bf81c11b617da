// However Clang is driven, the plugin either does its work or says why not.
// RUN: rm -rf %t && mkdir -p %t/one %t/other && cd %t

// RUN: %cc -O2 -save-temps -c %s -o temps.o && llvm-nm temps.o | FileCheck %s
// RUN: %cc -O2 -flto -c %s -o full.o && llvm-nm full.o | FileCheck %s
// RUN: %cc -O2 -flto=thin -c %s -o thin.o && llvm-nm thin.o | FileCheck %s
// CHECK: U __cling_v1_malloc

// RUN: %cc -x c-header %S/../inputs/node.h -o with.pch
// RUN: %cc -include-pch with.pch %remarks %s 2>&1 | FileCheck %s --check-prefix=TYPED
// RUN: %plain_cc -x c-header %S/../inputs/node.h -o without.pch
// RUN: %cc -include-pch without.pch -c %s -o pch.o && llvm-strings -n 4 pch.o | grep Node
// TYPED: node.h:{{.*}} pooled by type 'Node'

// RUN: %cc -fsyntax-only %s
// RUN: %cc -fsanitize=address %ir %s | not grep __cling

// Nothing that the plugin asks of Clang shows in the output.
// RUN: %cc %ir %s | not grep -e decl.ptr -e DILocation
// RUN: %cc -g %ir %s | grep -e 'call.*__cling_v1_malloc.*!dbg'

// RUN: cp %s one/file.c && cp %s other/file.c
// RUN: %cc -O2 -flto -ffile-prefix-map=%t/one=. -c %t/one/file.c -o one.bc
// RUN: %cc -O2 -flto -ffile-prefix-map=%t/one=. -c %t/one/file.c -o again.bc
// RUN: cmp one.bc again.bc
// RUN: %cc -O2 -g -ffile-prefix-map=%t/one=. -c %t/one/file.c -o one.o
// RUN: %cc -O2 -g -ffile-prefix-map=%t/other=. -c %t/other/file.c -o other.o
// RUN: cmp one.o other.o

// RUN: not %cc -fplugin-arg-cling-refcont -c %s 2>&1 | FileCheck %s --check-prefix=BAD
// RUN: not %cc -fplugin-arg-cling-wrapper= -c %s 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: error: cling: bad plugin argument '{{refcont|wrapper=}}'; expected

// RUN: echo 'int x;' | not %cc -m32 -x c -c - 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: cling: the target 'i386{{.*}}' is not 64-bit Linux

// RUN: not %cc %s 2>&1 | FileCheck %s --check-prefix=LINK
// RUN: not %cc -O2 -fuse-ld=lld -Wl,--gc-sections %s 2>&1 | FileCheck %s --check-prefix=LINK
// LINK: undefined {{.*}}__cling_v1_needs_linking_with_lcling
#include "../inputs/node.h"

void* volatile kept;

int main(void) {
  kept = make_node();
  kept = malloc(100);
  return 0;
}
