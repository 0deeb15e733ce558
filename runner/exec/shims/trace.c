// Named in LD_AUDIT for build steps. It lists the programs that they run and the files that they try to open,
// since build rules seldom list all of those. `Trace` in the build crate reads the list.

#include "scratch.h"
#include "static_tls.h"
#include "symbols.h"

#define LIST_NAME "GFXMATRIX_BUILD_TRACE="
enum { RAN = 'x', READ = 'r', WROTE = 'w' };

static char list[MOST_PATH_BYTES];

// One write for each entry: its kind, an absolute path, and a zero.
static void note(char kind, int folder, const char* path) {
    if (!path || !*path || length(path) >= MOST_PATH_BYTES) {
        return;
    }
    SCRATCH(char, entry, 2 * MOST_PATH_BYTES + 2);
    char *end = entry + 1, link[64];
    *entry = kind;
    if (*path != '/') {
        append_number(append(link, "/proc/thread-self/fd/"), (unsigned)folder);
        end += length(read_link(folder == AT_FDCWD ? "/proc/thread-self/cwd" : link, end));
        end = append(end, "/");
    }
    end = append(end, path);
    // A server that a step leaves behind must not make the list again.
    const long file = system_call(SYS_openat, AT_FDCWD, (long)list, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
    if (file >= 0) {
        system_call(SYS_write, file, (long)entry, end + 1 - entry, 0);
        system_call(SYS_close, file, 0, 0, 0);
    }
}

static char kind_of(int flags) {
    return (flags & O_ACCMODE) == O_RDONLY ? READ : WROTE;
}

#define WRAP(name, kind, folder, path)                                                                       \
    static Word (*real_##name)(Word, Word, Word, Word);                                                      \
    static Word wrapped_##name(Word a, Word b, Word c, Word d) {                                             \
        note(kind, folder, (char*)path);                                                                     \
        return real_##name(a, b, c, d);                                                                      \
    }
#define OPENING(name) WRAP(name, kind_of(b), AT_FDCWD, a)
#define OPENING_AT(name) WRAP(name, kind_of(c), a, b)
#define STREAMING(name) WRAP(name, *(char*)b == 'r' ? READ : WROTE, AT_FDCWD, a)
OPENING(open)
OPENING(open64)
OPENING(__open_2)
OPENING(__open64_2)
OPENING_AT(openat)
OPENING_AT(openat64)
OPENING_AT(__openat_2)
OPENING_AT(__openat64_2)
STREAMING(fopen)
STREAMING(fopen64)
STREAMING(freopen)
STREAMING(freopen64)

// glibc passes these to constructors.
__attribute__((constructor)) static void remember(int count, char** arguments, char** environment) {
    (void)count;
    first_arguments = arguments;
    first_environment = environment;
    const char* path = value_in(environment, LIST_NAME);
    append(list, path && length(path) < MOST_PATH_BYTES ? path : "");
    // The first is the name that was asked for, which may be a link or a script.
    note(RAN, AT_FDCWD, (char*)auxiliary_value(environment, AT_EXECFN));
    SCRATCH(char, program, MOST_PATH_BYTES);
    note(RAN, AT_FDCWD, read_link("/proc/self/exe", program));
}

unsigned la_objopen(struct link_map* library, Lmid_t space, uintptr_t* cookie) {
    (void)cookie;
    if (space != LM_ID_BASE) {
        return 0;
    }
    make_room_for(library->l_name);
    if (*list && is_same(file_name_of(library->l_name), "libc.so.6")) {
        static const Wrapper calls[] = {
            CALLING(open),   CALLING(open64),   CALLING(__open_2),   CALLING(__open64_2),
            CALLING(openat), CALLING(openat64), CALLING(__openat_2), CALLING(__openat64_2),
            CALLING(fopen),  CALLING(fopen64),  CALLING(freopen),    CALLING(freopen64),
        };
        wrap_calls(library, calls, sizeof calls / sizeof *calls);
    }
    return 0;
}
