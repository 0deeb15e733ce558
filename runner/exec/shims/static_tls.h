// With an audit library, glibc sizes the static thread-local storage before it loads the program's libraries,
// and refuses to start if they need more than a small reserve. A tunable enlarges the reserve, but it comes
// out of every thread's stack. So only a process that needs more gets it: it starts again before any of its
// code runs.
#pragma once

#include <link.h>

#include "freestanding.h"

#define TUNABLES_NAME "GLIBC_TUNABLES="
#define RESERVE_NAME "glibc.rtld.optional_static_tls="
// The tunable's default, what glibc keeps besides, and room for libraries that are opened later.
enum { DEFAULT_RESERVE_BYTES = 512, FIXED_RESERVE_BYTES = 512, SPARE_BYTES = 4096 };

static Word needed_bytes;
// The audit library's constructor sets these. The first is null once the program's own libraries are loaded.
static char **first_arguments, **first_environment;

// The headers are read from the file, since a library need not map them at its base.
static Word thread_local_bytes(const char* path) {
    const long file = system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
    if (file < 0) {
        return 0;
    }
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[32];
    long read = system_call(SYS_pread64, file, (long)&header, sizeof header, 0);
    read = read == sizeof header
               ? system_call(SYS_pread64, file, (long)segments, sizeof segments, header.e_phoff)
               : 0;
    system_call(SYS_close, file, 0, 0, 0);
    for (long at = 0; at < read / (long)sizeof *segments && at < header.e_phnum; ++at) {
        if (segments[at].p_type == PT_TLS) {
            return segments[at].p_memsz + segments[at].p_align;
        }
    }
    return 0;
}

// 0 if Linux gave the process none of this type.
static Word auxiliary_value(char** environment, Word type) {
    const ElfW(auxv_t)* entry = (void*)(environment + count_entries(environment) + 1);
    while (entry->a_type != AT_NULL && entry->a_type != type) {
        ++entry;
    }
    return entry->a_un.a_val;
}

static void make_room_for(const char* library) {
    char **arguments = first_arguments, **environment = first_environment;
    // The program itself and the kernel's own library have no path.
    if (!arguments || !after_last(library, "/")) {
        return;
    }
    needed_bytes += thread_local_bytes(library);
    const char* tunables = value_in(environment, TUNABLES_NAME);
    tunables = tunables ? tunables : "";
    const char* digit = after_last(tunables, RESERVE_NAME);
    Word reserve = digit ? 0 : DEFAULT_RESERVE_BYTES;
    for (; digit && *digit >= '0' && *digit <= '9'; ++digit) {
        reserve = reserve * 10 + *digit - '0';
    }
    // If the loader was run by hand, its own arguments are lost, and the process cannot start again.
    if (needed_bytes <= reserve + FIXED_RESERVE_BYTES || !auxiliary_value(environment, AT_BASE)) {
        return;
    }
    char variable[length(tunables) + 128], program[MOST_PATH_BYTES], *copy[count_entries(environment) + 2];
    char* text = append(append(append(variable, TUNABLES_NAME), tunables), *tunables ? ":" : "");
    append_number(append(text, RESERVE_NAME), needed_bytes + SPARE_BYTES);
    char** end = copy_without(copy, environment, TUNABLES_NAME);
    end[0] = variable;
    end[1] = 0;
    system_call(SYS_execve, (long)read_link("/proc/self/exe", program), (long)arguments, (long)copy, 0);
}

unsigned la_version(unsigned version) {
    return version < 2 ? version : 2;
}

void la_activity(uintptr_t* cookie, unsigned activity) {
    (void)cookie;
    // Loading another audit library ends in the same way, but before the C library is there.
    if (activity == LA_ACT_CONSISTENT && needed_bytes) {
        first_arguments = 0;
    }
}
