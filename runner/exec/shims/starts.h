// Wraps the C library's calls that start a program, so that this library is loaded there too, whatever
// environment the program is given. It can then tell if a process without its settings uses HIP.
#pragma once

#include <stdarg.h>

#include "endings.h"
#include "settle.h"
#include "unwatched.h"
#include "uses.h"

#define AUDIT_NAME "LD_AUDIT="
#define MARKER_NAME "GFXMATRIX_TEST_ARGUMENT="

typedef Word (*Start)(Word, Word, Word, Word, Word, Word);
static Start real_execve, real_execvpe, real_fexecve, real_execveat, real_posix_spawn, real_posix_spawnp;
static Start real_system, real_popen;
// The program's `environ`.
static char*** current_environment;
static char own_path[MOST_PATH_BYTES + LONGEST_NAME];

// For a call that takes no environment, but reads `environ`.
enum { IMPLIED = 6 };

// What standard error led to when this program began.
static char first_errors[MOST_PATH_BYTES];
// The process whose last `exec` failed. It may go on to the next folder of `PATH`.
static int failed_in;

static int has_moved_errors(void) {
    SCRATCH(char, errors, MOST_PATH_BYTES);
    return !is_same(read_link("/proc/self/fd/2", errors), first_errors);
}

// Holds an argument that the runner has given to a command that runs tests, or lists them.
static char marker_variable[sizeof MARKER_NAME + MOST_PATH_BYTES];

// A wrapper may go on after its test program has failed, so the report must know which processes those are.
static void report_if_tests(int process, char** arguments) {
    int is_marked = 0;
    for (int at = count_entries(arguments); *marker_variable && at--;) {
        is_marked |= is_same(arguments[at], marker_variable + length(MARKER_NAME));
    }
    // gtest starts the program again for a death test.
    if (is_marked && !value_in(arguments, "--gtest_internal_run_death_test=")) {
        char event[64];
        append(append_number(append(event, "\n{\"TestProgram\":"), process), "}");
        report(event);
    }
}

// `words[at]` is the environment.
static Word start_audited(Start real, int at, Word words[IMPLIED + 1], int may_share_memory) {
    char** const given = at == IMPLIED ? *current_environment : (char**)words[at];
    const char* others = value_in(given, AUDIT_NAME);
    const int is_audited = others && after_last(others, own_path);
    // A new program loses SA_NOCLDWAIT, and so could not tell that nobody will wait for it.
    const int is_unwaited = swap_action(SIGCHLD, 0).flags & SA_NOCLDWAIT;
    if (is_audited && !is_unwaited && value_in(given, REPORT_NAME) && value_in(given, FOLDER_NAME)) {
        return real(words[0], words[1], words[2], words[3], words[4], words[5]);
    }
    others = others ? others : "";
    const int entries = count_entries(given) + 5;
    SCRATCH(char*, copy,
            entries + (sizeof AUDIT_NAME + length(own_path) + length(others)) / sizeof(char*) + 1);
    char* const audit = (char*)(copy + entries);
    append(append(append(append(audit, AUDIT_NAME), is_audited ? "" : own_path),
                  is_audited || !*others ? "" : ":"),
           others);
    char** end = copy_without(copy, given, AUDIT_NAME);
    *end++ = audit;
    if (!value_in(given, REPORT_NAME)) {
        *end++ = report_variable;
    }
    if (!value_in(given, FOLDER_NAME)) {
        *end++ = folder_variable;
    }
    if (is_unwaited) {
        *end++ = UNWATCHED_NAME "1";
    }
    *end = 0;
    words[at] = (Word)copy;
    if (at == IMPLIED) {
        *current_environment = copy;
    }
    // A child of `vfork` takes its parent's block. Linux clears this word once the child has left that
    // memory.
    if (may_share_memory) {
        system_call(SYS_set_tid_address, (long)&copy_block->is_taken, 0, 0, 0);
    }
    const Word outcome = real(words[0], words[1], words[2], words[3], words[4], words[5]);
    if (may_share_memory) {
        system_call(SYS_set_tid_address, 0, 0, 0, 0);
    }
    if (at == IMPLIED) {
        *current_environment = given;
    }
    return outcome;
}

// An interpreter that lacks its script only says so, and fails as a test would. So the report hears of each
// program whose standard error leads elsewhere, and of each that cannot be started.
static Word start(Start real, int at, Word words[IMPLIED + 1]) {
    const int replaces = at != IMPLIED && real != real_posix_spawn && real != real_posix_spawnp;
    if (replaces) {
        call_hook(0, 0);
        report_if_tests(own_process(), (char**)words[at - 1]);
    }
    const int may_share_memory = replaces && own_process() != home_process;
    if (may_share_memory) {
        announce(own_process());
    }
    int child;
    const int spawns = !replaces && at != IMPLIED;
    if (spawns && !words[0]) {
        words[0] = (Word)&child;
    }
    if (real == real_execve || real == real_posix_spawn) {
        report_use((char*)words[!replaces]);
    }
    const int is_unheard = replaces && has_moved_errors();
    if (is_unheard || (replaces && failed_in == own_process())) {
        report_doubt(own_process(), is_unheard);
    }
    const Word outcome = start_audited(real, at, words, may_share_memory);
    if (at != IMPLIED && (int)outcome != 0) {
        failed_in = own_process();
        report_doubt(failed_in, 1);
    } else if (spawns) {
        announce(*(int*)words[0]);
        report_if_tests(*(int*)words[0], (char**)words[at - 1]);
    }
    return outcome;
}

#define WITH_ENVIRONMENT(name, at)                                                                           \
    static Word wrapped_##name(Word a, Word b, Word c, Word d, Word e, Word f) {                             \
        return start(real_##name, at, (Word[]){a, b, c, d, e, f, 0});                                        \
    }
WITH_ENVIRONMENT(execve, 2)
WITH_ENVIRONMENT(execvpe, 2)
WITH_ENVIRONMENT(fexecve, 2)
WITH_ENVIRONMENT(execveat, 3)
WITH_ENVIRONMENT(posix_spawn, 5)
WITH_ENVIRONMENT(posix_spawnp, 5)
WITH_ENVIRONMENT(popen, IMPLIED)

static int wrapped_system(Word line) {
    const int status = start(real_system, IMPLIED, (Word[]){line, 0, 0, 0, 0, 0, 0});
    return line ? ended_shell(status) : status;
}

static int wrapped_execv(Word path, Word arguments) {
    return wrapped_execve(path, arguments, (Word)*current_environment, 0, 0, 0);
}

static int wrapped_execvp(Word name, Word arguments) {
    return wrapped_execvpe(name, arguments, (Word)*current_environment, 0, 0, 0);
}

// The arguments end in a null pointer, and an environment may follow that.
static int start_listed(Start real, int has_environment, Word program, Word first, va_list rest) {
    va_list counted;
    va_copy(counted, rest);
    int count = 1;
    for (Word argument = first; argument; argument = va_arg(counted, Word)) {
        ++count;
    }
    va_end(counted);
    Word arguments[count];
    for (int at = 0; at < count; ++at) {
        arguments[at] = at ? va_arg(rest, Word) : first;
    }
    const Word environment = has_environment ? va_arg(rest, Word) : (Word)*current_environment;
    return start(real, 2, (Word[]){program, (Word)arguments, environment, 0, 0, 0, 0});
}

#define LISTED(name, real, has_environment)                                                                  \
    static int wrapped_##name(Word program, Word first, ...) {                                               \
        va_list rest;                                                                                        \
        va_start(rest, first);                                                                               \
        const int outcome = start_listed(real, has_environment, program, first, rest);                       \
        va_end(rest);                                                                                        \
        return outcome;                                                                                      \
    }
LISTED(execl, real_execve, 0)
LISTED(execlp, real_execvpe, 0)
LISTED(execle, real_execve, 1)
