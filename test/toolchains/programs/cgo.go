// Each pair of calls into C takes turns at allocating objects of one size, on several goroutines.
// It prints the pairs whose members were ever given the same address.
package main

/*
#include <stdlib.h>

void* make_object(size_t size) { return calloc(1, size); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

const objects = 500

type maker func(size int) unsafe.Pointer

var text = strings.Repeat("x", 1000)

// Go moves a stack when it grows.
func atDepth(depth int, work func()) {
	var padding [256]byte
	if depth == 0 {
		work()
	} else {
		atDepth(depth-1, work)
	}
	runtime.KeepAlive(padding)
}

func compare(name string, makers ...maker) {
	owners := map[unsafe.Pointer]int{}
	verdict := "apart"
	// Threads keep their own free slots, so it takes many turns for two on one thread to be certain.
	for turn := 0; turn < 48; turn++ {
		done := make(chan bool)
		go atDepth(5*turn, func() {
			var all [objects]unsafe.Pointer
			for i := range all {
				all[i] = makers[turn%2](64 << (turn / 16))
			}
			for _, object := range all {
				if owner, isKnown := owners[object]; isKnown && owner != turn%2 {
					verdict = "shared"
				}
				owners[object] = turn % 2
				C.free(object)
			}
			done <- true
		})
		<-done
		runtime.GC()
	}
	fmt.Println(name, verdict)
}

func main() {
	malloc := func(size int) unsafe.Pointer { return C.malloc(C.size_t(size)) }
	compare("string", malloc,
		func(size int) unsafe.Pointer { return unsafe.Pointer(C.CString(text[:size-1])) })
	compare("bytes", malloc,
		func(size int) unsafe.Pointer { return C.CBytes([]byte(text[:size])) })
	compare("malloc", malloc,
		func(size int) unsafe.Pointer { return C.malloc(C.size_t(size)) })
	compare("calloc",
		func(size int) unsafe.Pointer { return C.calloc(1, C.size_t(size)) },
		func(size int) unsafe.Pointer { return C.calloc(C.size_t(size), 1) })
	compare("wrapper",
		func(size int) unsafe.Pointer { return C.make_object(C.size_t(size)) },
		func(size int) unsafe.Pointer { return C.make_object(C.size_t(size)) })
}
