// Reports the programs, libraries and code objects that a command uses, since they may be older than their
// sources.
#pragma once

#include "report.h"

static int is_installed(const char* path) {
    return after(path, "/usr/lib") || after(path, "/usr/bin/") || after(path, "/lib/") ||
           after(path, "/lib64/") || after(path, "/bin/") || after(path, folder());
}

// The path may be relative, or hold links. Linux knows where it leads.
static void report_use(const char* path) {
    const int is_news = is_reporting() && path && !is_installed(path);
    const long file = is_news ? system_call(SYS_openat, AT_FDCWD, (long)path, O_PATH | O_CLOEXEC, 0) : -1;
    if (file < 0) {
        return;
    }
    char link[64];
    SCRATCH(char, event, MOST_PATH_BYTES + 32);
    append_number(append(link, "/proc/thread-self/fd/"), file);
    char* real = read_link(link, append(event, "\n{\"Used\":\""));
    system_call(SYS_close, file, 0, 0, 0);
    if (is_plain(real) && !is_installed(real)) {
        append(real + length(real), "\"}");
        report(event);
    }
}

// `binary.rs` has the same endings. CTest's list of tests is built from sources too.
static void report_if_built(const char* path) {
    const char* ending = path ? after_last(path, ".") : 0;
    if (ending && (is_same(ending, "hsaco") || is_same(ending, "co") || is_same(ending, "code") ||
                   is_same(file_name_of(path), "CTestTestfile.cmake"))) {
        report_use(path);
    }
}

// A program may read a code object itself, and give HIP only the bytes.
#define OPENING(name)                                                                                        \
    static Word (*real_##name)(const char*, Word, Word);                                                     \
    static Word wrapped_##name(const char* path, Word how, Word mode) {                                      \
        report_if_built(path);                                                                               \
        return real_##name(path, how, mode);                                                                 \
    }
OPENING(open)
OPENING(open64)
OPENING(fopen)
OPENING(fopen64)
