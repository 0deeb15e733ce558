// What the libraries that run without a C library have in its place.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

typedef unsigned long Word;
enum { MOST_PATH_BYTES = 4096 };

// What follows `prefix` in `text`, or null.
static inline const char* after(const char* text, const char* prefix) {
    while (*prefix) {
        if (*text++ != *prefix++) {
            return 0;
        }
    }
    return text;
}

static inline char* append(char* end, const char* text) {
    while (*text) {
        *end++ = *text++;
    }
    *end = 0;
    return end;
}

static inline int length(const char* text) {
    int bytes = 0;
    while (text[bytes]) {
        ++bytes;
    }
    return bytes;
}

static inline const char* file_name_of(const char* path) {
    const char* name = path;
    for (; *path; ++path) {
        if (*path == '/') {
            name = path + 1;
        }
    }
    return name;
}

static inline int is_same(const char* text, const char* other) {
    const char* rest = after(text, other);
    return rest && !*rest;
}

// What follows the last `part` in `text`, or null.
static inline const char* after_last(const char* text, const char* part) {
    const char* rest = 0;
    for (; *text; ++text) {
        rest = after(text, part) ? after(text, part) : rest;
    }
    return rest;
}

static inline char* append_number(char* end, Word number) {
    const char digit[] = {'0' + number % 10, 0};
    return append(number < 10 ? end : append_number(end, number / 10), digit);
}

// Whether JSON can hold it as it is.
static inline int is_plain(const char* text) {
    while ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\') {
        ++text;
    }
    return !*text;
}

static inline int count_entries(char* const* list) {
    int count = 0;
    while (list && list[count]) {
        ++count;
    }
    return count;
}

// The value of a variable, or null. `name` ends in `=`.
static inline const char* value_in(char* const* environment, const char* name) {
    for (; environment && *environment; ++environment) {
        if (after(*environment, name)) {
            return after(*environment, name);
        }
    }
    return 0;
}

// Copies a variable with its name, unless it is longer than a path.
static inline void keep_variable(char* kept, char** environment, const char* name) {
    const char* value = value_in(environment, name);
    if (value && length(value) < MOST_PATH_BYTES) {
        append(append(kept, name), value);
    }
}

// Copies `environment` without the variable `name`, and gives the end of the copy.
static inline char** copy_without(char** copy, char* const* environment, const char* name) {
    for (; environment && *environment; ++environment) {
        if (!after(*environment, name)) {
            *copy++ = *environment;
        }
    }
    return copy;
}

static inline long long_system_call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#endif
}

static inline long system_call(long number, long a, long b, long c, long d) {
    return long_system_call(number, a, b, c, d, 0, 0);
}

static inline int own_process(void) {
    return system_call(SYS_getpid, 0, 0, 0, 0);
}

// `target` has room for MOST_PATH_BYTES. It is empty if `path` is no link.
static inline char* read_link(const char* path, char* target) {
    const long bytes = system_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)target, MOST_PATH_BYTES - 1);
    target[bytes < 0 ? 0 : bytes] = 0;
    return target;
}
