// What both audit libraries do in every process of a command, on the emulator and on a GPU.
// The build script defines OWN_NAME as the library's file name.
#pragma once

#include "starts.h"
#include "static_tls.h"
#include "symbols.h"
#include "unwatched.h"

// Null once the libraries that the program starts with are loaded.
static char **first_arguments, **first_environment;

// glibc passes these to constructors.
__attribute__((constructor)) static void remember(int count, char** arguments, char** environment) {
    first_arguments = arguments;
    first_environment = environment;
    keep_variable(report_variable, environment, REPORT_NAME);
    keep_variable(folder_variable, environment, FOLDER_NAME);
    append(append(own_path, folder()), "/" OWN_NAME);
    const char* name = count ? file_name_of(*arguments) : "";
    append(program_name, length(name) < (int)sizeof program_name && is_plain(name) ? name : "");
    read_link("/proc/self/fd/2", first_errors);
    watch_self_if_unwatched(value_in(environment, UNWATCHED_NAME) != 0);
}

#define CALLING(name) {#name, (Word)wrapped_##name, &real_##name}
#define REPLACING(name) {#name, (Word)wrapped_##name, 0}

// Every process pays for this, so the names are looked up, and the thousands of others are never read.
static void wrap_c_library(const struct link_map* library) {
    static const struct {
        const char* name;
        Word wrapper;
        void* real;
    } calls[] = {
        CALLING(waitpid),  CALLING(wait4),       CALLING(waitid),       REPLACING(wait),
        REPLACING(wait3),  CALLING(pclose),      CALLING(pipe),         CALLING(kill),
        REPLACING(killpg), CALLING(execve),      CALLING(execvpe),      CALLING(fexecve),
        CALLING(execveat), CALLING(posix_spawn), CALLING(posix_spawnp), CALLING(system),
        CALLING(popen),    REPLACING(execv),     REPLACING(execvp),     REPLACING(execl),
        REPLACING(execlp), REPLACING(execle),    CALLING(fork),         CALLING(raise),
        CALLING(fflush),   CALLING(_exit),       CALLING(_Exit),        CALLING(quick_exit),
        CALLING(open),     CALLING(open64),      CALLING(fopen),        CALLING(fopen64),
    };
    if (protect_symbols(library, PROT_WRITE)) {
        return;
    }
    for (unsigned at = 0; at < sizeof calls / sizeof *calls; ++at) {
        ElfW(Sym)* symbol = find_symbol(library, calls[at].name);
        if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
            if (calls[at].real) {
                *(Word*)calls[at].real = library->l_addr + symbol->st_value;
            }
            repoint(library, symbol, calls[at].wrapper);
        }
    }
    protect_symbols(library, 0);
}

static void follow_library(struct link_map* library, Lmid_t space) {
    if (space != LM_ID_BASE) {
        return;
    }
    look_for_hook(library);
    report_use(*library->l_name ? library->l_name : "/proc/self/exe");
    // The program itself and the kernel's own library have no path.
    if (first_arguments && after_last(library->l_name, "/")) {
        make_room_for(library->l_name, first_arguments, first_environment);
    }
    if (is_reporting() && is_same(file_name_of(library->l_name), "libc.so.6")) {
        // A program that names `environ` holds the variable itself.
        current_environment = find(first_loaded(library), "__environ");
        current_environment = current_environment ? current_environment : find(library, "__environ");
        wrap_c_library(library);
    }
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
