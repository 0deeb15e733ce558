// What both audit libraries do in every process of a command, on the emulator and on a GPU.
// The build script defines OWN_NAME as the library's file name.
#pragma once

#include "starts.h"
#include "static_tls.h"
#include "symbols.h"
#include "unwatched.h"

// glibc passes these to constructors.
__attribute__((constructor)) static void remember(int count, char** arguments, char** environment) {
    first_arguments = arguments;
    first_environment = environment;
    keep_variable(report_variable, environment, REPORT_NAME);
    keep_variable(marker_variable, environment, MARKER_NAME);
    keep_variable(folder_variable, environment, FOLDER_NAME);
    append(append(own_path, folder()), "/" OWN_NAME);
    const char* name = count ? file_name_of(*arguments) : "";
    append(program_name, length(name) < (int)sizeof program_name && is_plain(name) ? name : "");
    read_link("/proc/self/fd/2", first_errors);
    watch_self_if_unwatched(value_in(environment, UNWATCHED_NAME) != 0);
}

static void wrap_c_library(const struct link_map* library) {
    static const Wrapper calls[] = {
        CALLING(waitpid),  CALLING(wait4),       CALLING(waitid),       REPLACING(wait),
        REPLACING(wait3),  CALLING(pclose),      CALLING(pipe),         CALLING(kill),
        REPLACING(killpg), CALLING(execve),      CALLING(execvpe),      CALLING(fexecve),
        CALLING(execveat), CALLING(posix_spawn), CALLING(posix_spawnp), CALLING(system),
        CALLING(popen),    REPLACING(execv),     REPLACING(execvp),     REPLACING(execl),
        REPLACING(execlp), REPLACING(execle),    CALLING(fork),         CALLING(raise),
        CALLING(fflush),   CALLING(_exit),       CALLING(_Exit),        CALLING(quick_exit),
        CALLING(open),     CALLING(open64),      CALLING(fopen),        CALLING(fopen64),
    };
    wrap_calls(library, calls, sizeof calls / sizeof *calls);
}

static void follow_library(struct link_map* library, Lmid_t space) {
    if (space != LM_ID_BASE) {
        return;
    }
    look_for_hook(library);
    report_use(*library->l_name ? library->l_name : "/proc/self/exe");
    make_room_for(library->l_name);
    if (is_reporting() && is_same(file_name_of(library->l_name), "libc.so.6")) {
        current_environment = environment_of(library);
        wrap_c_library(library);
    }
}
