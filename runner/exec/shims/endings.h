// Wraps the C library's calls that wait for a child, and reports each child that ended badly. Only its parent
// learns that for sure: the child's own signal handlers may be replaced, or have no stack left to run on.
#pragma once

#include <signal.h>
#include <sys/wait.h>

#include "report.h"

static int (*real_wait4)(int, int*, int, void*), (*real_waitid)(int, int, siginfo_t*, int);
static int (*real_kill)(int, int), (*real_waitpid)(int, int*, int), (*real_pipe)(int*), (*real_pclose)(void*);
static char program_name[64];
// The process that has made a pipe, with its standard error not yet captured, since it last reaped a child.
static int piped_in;

static int is_captured_by_gtest(void) {
    SCRATCH(char, target, MOST_PATH_BYTES);
    return after_last(file_name_of(read_link("/proc/self/fd/2", target)), "captured_stream.") != 0;
}

// In both styles of death test, gtest makes a pipe, captures standard error in a file, starts the child and
// waits for it, in that order. gtest's symbols would be no help, since programs link it statically.
static int wrapped_pipe(int* ends) {
    piped_in = is_captured_by_gtest() ? 0 : own_process();
    return real_pipe(ends);
}

// `process` is 0 if the C library does not say which it was.
static void report_ending(int process, int status) {
    const int is_piped = piped_in == own_process();
    piped_in = 0;
    if (status == 0 || !(WIFEXITED(status) || WIFSIGNALED(status))) {
        return;
    }
    // With these codes, shells and launchers say that they could not start the program.
    if (WIFEXITED(status) && (WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127)) {
        report_doubt(process, 1);
    }
    char event[288];
    char* end = append_number(append(event, "\n{\"Ended\":{\"process\":"), process);
    end = append_number(append(end, ",\"signal\":"), WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    end = append_number(append(end, ",\"code\":"), WIFEXITED(status) ? WEXITSTATUS(status) : 0);
    end = append_number(append(end, ",\"parent\":"), own_process());
    end = append(append(append(end, ",\"parent_name\":\""), program_name), "\",\"is_death_test\":");
    append(end, process && is_piped && is_captured_by_gtest() ? "true}}" : "false}}");
    report(event);
}

static int wrapped_wait4(int which, int* status, int options, void* usage) {
    int own;
    status = status ? status : &own;
    // Before glibc 2.31, a thread can be cancelled in `waitpid` but not in `wait4`.
    const int process =
        usage ? real_wait4(which, status, options, usage) : real_waitpid(which, status, options);
    if (process > 0) {
        report_ending(process, *status);
    }
    return process;
}

static int wrapped_wait3(int* status, int options, void* usage) {
    return wrapped_wait4(-1, status, options, usage);
}

static int wrapped_waitpid(int which, int* status, int options) {
    return wrapped_wait4(which, status, options, 0);
}

static int wrapped_wait(int* status) {
    return wrapped_wait4(-1, status, 0, 0);
}

static int wrapped_waitid(int kind, int which, siginfo_t* child, int options) {
    siginfo_t own;
    child = child ? child : &own;
    const int outcome = real_waitid(kind, which, child, options);
    const int code = outcome == 0 && child->si_pid ? child->si_code : 0;
    if (code == CLD_EXITED || code == CLD_KILLED || code == CLD_DUMPED) {
        report_ending(child->si_pid, child->si_status << (code == CLD_EXITED ? 8 : 0));
    }
    return outcome;
}

static int ended_shell(int status) {
    if (status != -1) {
        report_ending(0, status);
    }
    return status;
}

static int wrapped_pclose(void* stream) {
    return ended_shell(real_pclose(stream));
}

// A process that dies of what another one sent has not crashed.
static int wrapped_kill(int process, int signal) {
    if (signal > 0 && process != own_process()) {
        char event[128];
        char* end = append_number(append(event, "\n{\"Sent\":{\"process\":"), process > 0 ? process : 0);
        append(append_number(append(end, ",\"signal\":"), signal), "}}");
        report(event);
    }
    return real_kill(process, signal);
}

static int wrapped_killpg(int group, int signal) {
    // Both a negative group and a negative signal give EINVAL.
    return group < 0 ? real_kill(0, -1) : wrapped_kill(-group, signal);
}
