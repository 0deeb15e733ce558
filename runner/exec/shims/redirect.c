// Named in LD_AUDIT, so the dynamic loader asks it about every library that it looks for. It swaps any
// libamdhip64 or libhiprtc for ours, also one asked for by absolute path or found through an RPATH, which
// LD_LIBRARY_PATH cannot do. It uses no C library, so it works under any program's own loader and libc.

#include "freestanding.h"

enum { MOST_PATH_BYTES = 4096, LONGEST_NAME = 32 };

static char path[MOST_PATH_BYTES];
// Where the file name goes in `path`; null if the folder is unknown.
static char* file_name;

// glibc passes the environment to constructors.
__attribute__((constructor)) static void find_folder(int count, char** arguments, char** environment) {
    (void)count, (void)arguments;
    for (; *environment; ++environment) {
        const char* folder = after(*environment, "GFXMATRIX_HIP_FOLDER=");
        if (folder && length(folder) < MOST_PATH_BYTES - LONGEST_NAME) {
            file_name = append(append(path, folder), "/");
        }
    }
}

// Our file for the major version in a name's tail, such as `.so.6.4.43484` or `-1a2b3c.so.5`.
static const char* ours(const char* library, const char* tail) {
    char* end = append(append(file_name, library), ".so");
    for (; *tail; ++tail) {
        const char* major = after(tail, ".so.");
        if (major && *major >= '5' && *major <= '7') {
            const char suffix[] = {'.', *major, 0};
            append(end, suffix);
            break;
        }
    }
    return path;
}

unsigned la_version(unsigned version) {
    return version < 2 ? version : 2;
}

const char* la_objsearch(const char* wanted, void* cookie, unsigned flag) {
    (void)cookie, (void)flag;
    if (!file_name || wanted == path) {
        return wanted;
    }
    const char* name = file_name_of(wanted);
    const char* tail = after(name, "libamdhip64");
    if (tail && (*tail == '.' || *tail == '-')) {
        return ours("libamdhip64", tail);
    }
    tail = after(name, "libhiprtc");
    if (tail && (*tail == '.' || *tail == '-') && !after(tail, "-builtins")) {
        return ours("libhiprtc", tail);
    }
    return wanted;
}
