// Lets the drop-in runtime run the work that it still has queued, at the moments that it cannot see itself.
#pragma once

#include <stdio.h>

#include "scratch.h"
#include "symbols.h"

// Takes the text that standard output is about to flush, or null if the process is about to go.
typedef void (*Hook)(const char*, Word);
// The runtime's variable, which is null until the runtime has a device.
static Hook* runtime_hook;
static int (*real_fflush)(FILE*);
static void (*real__exit)(int), (*real__Exit)(int), (*real_quick_exit)(int);

static void look_for_hook(const struct link_map* library) {
    if (is_same(file_name_of(library->l_name), "libgfxmatrix_hip.so")) {
        runtime_hook = find(library, "gfxmatrix_hip_hook");
    }
}

static void call_hook(const char* text, Word bytes) {
    const Hook hook = runtime_hook ? __atomic_load_n(runtime_hook, __ATOMIC_ACQUIRE) : 0;
    // A signal handler may leave the process, and its stack is too small for the emulator.
    static _Alignas(16) char stack[1 << 20];
    static int is_taken;
    if (hook && !text && !__atomic_exchange_n(&is_taken, 1, __ATOMIC_ACQUIRE)) {
        call_on_stack(hook, stack + sizeof stack);
        __atomic_store_n(&is_taken, 0, __ATOMIC_RELEASE);
    } else if (hook) {
        hook(text, bytes);
    }
}

// gtest flushes the line that closes a test, and what is reported before that line counts for the test.
static int wrapped_fflush(FILE* stream) {
    if (runtime_hook && stream && stream->_fileno == 1) {
        const char *start = stream->_IO_write_base, *end = stream->_IO_write_ptr;
        if (start && start < end && stream->_IO_buf_base <= start && end <= stream->_IO_buf_end) {
            call_hook(start, end - start);
        }
    }
    return real_fflush(stream);
}

#define LEAVING(name)                                                                                        \
    static void wrapped_##name(int code) {                                                                   \
        call_hook(0, 0);                                                                                     \
        real_##name(code);                                                                                   \
    }
LEAVING(_exit)
LEAVING(_Exit)
LEAVING(quick_exit)
