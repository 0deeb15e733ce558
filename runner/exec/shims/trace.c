// Named in LD_AUDIT for build steps. It lists the programs that they run and the files that they try to open,
// since build rules seldom list all of those. `Trace` in the build crate reads the list.

#include "scratch.h"
#include "static_tls.h"
#include "symbols.h"

#define LIST_NAME "GFXMATRIX_BUILD_TRACE="
enum { RAN = 'x', READ = 'r', WROTE = 'w', LISTED = 'l' };

#define AUDIT_NAME "LD_AUDIT="

// As this process got them, with their names.
static char list_variable[sizeof LIST_NAME + MOST_PATH_BYTES],
    audit_variable[sizeof AUDIT_NAME + MOST_PATH_BYTES];
// The program's `environ`.
static char*** current_environment;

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
    const long list = (long)(list_variable + length(LIST_NAME));
    const long file = system_call(SYS_openat, AT_FDCWD, list, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
    if (file >= 0) {
        system_call(SYS_write, file, (long)entry, end + 1 - entry, 0);
        system_call(SYS_close, file, 0, 0, 0);
    }
}

static char kind_of(int flags) {
    const int is_written = (flags & O_ACCMODE) == O_WRONLY || flags & (O_TRUNC | O_EXCL);
    return is_written ? WROTE : flags & O_DIRECTORY ? LISTED : READ;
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
WRAP(opendir, LISTED, AT_FDCWD, a)

// A build may do without a file that it finds missing, and would take it if it appeared.
#define PROBING(name, folder, path)                                                                          \
    static int (*real_##name)(Word, Word, Word, Word, Word);                                                 \
    static int wrapped_##name(Word a, Word b, Word c, Word d, Word e) {                                      \
        const int outcome = real_##name(a, b, c, d, e);                                                      \
        note(READ, folder, outcome ? (char*)path : 0);                                                       \
        return outcome;                                                                                      \
    }
PROBING(stat, AT_FDCWD, a)
PROBING(stat64, AT_FDCWD, a)
PROBING(lstat, AT_FDCWD, a)
PROBING(lstat64, AT_FDCWD, a)
PROBING(access, AT_FDCWD, a)
PROBING(eaccess, AT_FDCWD, a)
PROBING(__xstat, AT_FDCWD, b)
PROBING(__xstat64, AT_FDCWD, b)
PROBING(fstatat, a, b)
PROBING(fstatat64, a, b)
PROBING(faccessat, a, b)
PROBING(statx, a, b)

typedef int (*Start)(Word, Word, Word, Word, Word, Word);
static Start real_execve, real_execvpe, real_posix_spawn, real_posix_spawnp;

// Gives our variables back to an environment that was cleared. It is `words[at]`.
static int start(Start real, int at, Word words[6]) {
    char** const given = (char**)words[at];
    // A child of `vfork` may only use the stack.
    char* copy[value_in(given, LIST_NAME) ? 1 : count_entries(given) + 3];
    if (!value_in(given, LIST_NAME)) {
        char** end = copy_without(copy, given, LIST_NAME);
        end[0] = list_variable, end[1] = value_in(given, AUDIT_NAME) ? 0 : audit_variable, end[2] = 0;
        words[at] = (Word)copy;
    }
    return real(words[0], words[1], words[2], words[3], words[4], words[5]);
}

#define STARTING(name, real, at, third)                                                                      \
    static int wrapped_##name(Word a, Word b, Word c, Word d, Word e, Word f) {                              \
        return start(real, at, (Word[]){a, b, third, d, e, f});                                              \
    }
STARTING(execve, real_execve, 2, c)
STARTING(execvpe, real_execvpe, 2, c)
STARTING(execv, real_execve, 2, (Word)*current_environment)
STARTING(execvp, real_execvpe, 2, (Word)*current_environment)
STARTING(posix_spawn, real_posix_spawn, 5, c)
STARTING(posix_spawnp, real_posix_spawnp, 5, c)

// glibc passes these to constructors.
__attribute__((constructor)) static void remember(int count, char** arguments, char** environment) {
    (void)count;
    first_arguments = arguments;
    first_environment = environment;
    keep_variable(list_variable, environment, LIST_NAME);
    keep_variable(audit_variable, environment, AUDIT_NAME);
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
    note(RAN, AT_FDCWD,
         after(library->l_name, "/usr/lib") || after(library->l_name, "/lib") ? 0 : library->l_name);
    if (*list_variable && is_same(file_name_of(library->l_name), "libc.so.6")) {
        current_environment = environment_of(library);
        static const Wrapper calls[] = {
            CALLING(open),         CALLING(open64),   CALLING(__open_2),   CALLING(__open64_2),
            CALLING(openat),       CALLING(openat64), CALLING(__openat_2), CALLING(__openat64_2),
            CALLING(fopen),        CALLING(fopen64),  CALLING(freopen),    CALLING(freopen64),
            CALLING(opendir),      CALLING(stat),     CALLING(stat64),     CALLING(lstat),
            CALLING(lstat64),      CALLING(access),   CALLING(eaccess),    CALLING(__xstat),
            CALLING(__xstat64),    CALLING(fstatat),  CALLING(fstatat64),  CALLING(faccessat),
            CALLING(statx),        CALLING(execve),   CALLING(execvpe),    CALLING(posix_spawn),
            CALLING(posix_spawnp), REPLACING(execv),  REPLACING(execvp),
        };
        wrap_calls(library, calls, sizeof calls / sizeof *calls);
    }
    return 0;
}
