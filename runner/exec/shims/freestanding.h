// Text helpers for the libraries that run without a C library.
#pragma once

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
