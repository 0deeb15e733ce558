// No wait that we see tells of a child whose parent ignores SIGCHLD, or makes its own system calls.
// Such a child reports its own crash. A parent may also stop waiting later, so the runner asks Linux about
// every child.
#pragma once

#include <elf.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "endings.h"

#define UNWATCHED_NAME "GFXMATRIX_UNWATCHED="

// The archive is built with headers that are older than this call. x86-64 and AArch64 give it one number.
enum { PIDFD_OPEN = 434 };

// The kernel's form of `struct sigaction`.
typedef struct {
    Word handler, flags, restorer, mask;
} Action;
// x86-64 delivers no signal without this flag, even to a handler that never returns.
enum { HAS_RESTORER = 0x04000000 };

static int (*real_fork)(void), (*real_raise)(int);
// This process must report its own crash.
static int is_unwatched;
// The process that this memory belongs to, which a child of `vfork` only borrows.
static int home_process;

static int is_fault(int signal) {
    return signal == SIGABRT || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGSEGV || signal == SIGSYS || signal == SIGTRAP;
}

static Action swap_action(int signal, const Action* new) {
    Action old = {0};
    system_call(SYS_rt_sigaction, signal, (long)new, (long)&old, sizeof old.mask);
    return old;
}

static void report_and_die(int signal) {
    char event[256];
    char* end = append_number(append(event, "\n{\"Ended\":{\"process\":"), own_process());
    end = append_number(append(end, ",\"signal\":"), signal);
    append(end, ",\"code\":0,\"parent\":0,\"parent_name\":\"\",\"is_death_test\":false}}");
    report(event);
    swap_action(signal, &(Action){(Word)SIG_DFL, 0, 0, 0});
    const Word mask = (Word)1 << (signal - 1);
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&mask, 0, sizeof mask);
    system_call(SYS_tgkill, own_process(), system_call(SYS_gettid, 0, 0, 0, 0), signal, 0);
}

enum { READ_BYTES = 4096 };

// Reads the start of a file in the parent's folder of /proc, and gives the number of bytes.
static long read_of_parent(const char* name, void* start) {
    char path[64];
    append(append_number(append(path, "/proc/"), system_call(SYS_getppid, 0, 0, 0, 0)), name);
    const long file = system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
    if (file < 0) {
        return 0;
    }
    const long bytes = system_call(SYS_read, file, (long)start, READ_BYTES, 0);
    system_call(SYS_close, file, 0, 0, 0);
    return bytes < 0 ? 0 : bytes;
}

static int is_parent_static(void) {
    SCRATCH(Elf64_auxv_t, entries, READ_BYTES / sizeof(Elf64_auxv_t));
    for (long at = read_of_parent("/auxv", entries) / sizeof *entries; at--;) {
        if (entries[at].a_type == AT_BASE) {
            return entries[at].a_un.a_val == 0;
        }
    }
    return 0;
}

// Go's linker puts a note with the build's id in the first page: its type, 4, and then its name, "Go".
static int is_parent_go(void) {
    SCRATCH(Elf64_Word, words, READ_BYTES / sizeof(Elf64_Word));
    for (long at = read_of_parent("/exe", words) / sizeof *words; at-- > 1;) {
        if (words[at - 1] == 4 && words[at] == ('G' | 'o' << 8)) {
            return 1;
        }
    }
    return 0;
}

static int ignores_children(void) {
    const Action action = swap_action(SIGCHLD, 0);
    return action.handler == (Word)SIG_IGN || action.flags & SA_NOCLDWAIT;
}

// It may have begun to do so only after this process started.
static int is_ignored_by_parent(void) {
    SCRATCH(char, status, READ_BYTES + 1);
    status[read_of_parent("/status", status)] = 0;
    // SIGCHLD is the lowest bit of the twelfth digit.
    const char* mask = after_last(status, "SigIgn:\t");
    return mask && length(mask) > 11 && (mask[11] - (mask[11] > '9' ? 'a' : '0')) & 1;
}

// Sends the runner a descriptor that keeps this process's exit status. `unwatched.rs` has the other end.
static void announce(int process) {
    const int handle = system_call(PIDFD_OPEN, process, 0, 0, 0);
    if (handle < 0) {
        return;
    }
    struct sockaddr_un address;
    const int bytes = length(report_variable), room = sizeof address.sun_path - 2;
    address.sun_family = AF_UNIX, *address.sun_path = 0;
    const char* end = append(address.sun_path + 1, report_variable + (bytes > room ? bytes - room : 0));
    const long line = system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, 0);
    if (system_call(SYS_connect, line, (long)&address, end - (char*)&address, 0) == 0) {
        // The runner may know it by another id, if it is in a container.
        struct iovec text = {&process, sizeof process};
        struct {
            struct cmsghdr head;
            int handle;
        } rights = {{CMSG_LEN(sizeof handle), SOL_SOCKET, SCM_RIGHTS}, handle};
        const struct msghdr message = {
            .msg_iov = &text, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
        system_call(SYS_sendmsg, line, (long)&message, MSG_NOSIGNAL, 0);
    }
    system_call(SYS_close, line, 0, 0, 0);
    system_call(SYS_close, handle, 0, 0, 0);
}

// For a new process, which still treats SIGCHLD as its parent does. The program's own handlers stay.
static void watch_self_if_unwatched(int is_told) {
    home_process = own_process();
    if (!is_reporting() || !(is_told || ignores_children() || is_parent_static() || is_parent_go())) {
        return;
    }
    announce(home_process);
    is_unwatched = 1;
    for (int signal = 1; signal < 32; ++signal) {
        if (is_fault(signal) && swap_action(signal, 0).handler == (Word)SIG_DFL) {
            swap_action(signal, &(Action){(Word)report_and_die, SA_ONSTACK | HAS_RESTORER, 0, 0});
        }
    }
}

// A handler that gives up restores the default and raises its signal again, as our own runtime's does.
static int wrapped_raise(int signal) {
    if (is_fault(signal) && swap_action(signal, 0).handler == (Word)SIG_DFL &&
        (is_unwatched || is_ignored_by_parent())) {
        report_and_die(signal);
    }
    return real_raise(signal);
}

static int wrapped_fork(void) {
    const int child = real_fork();
    if (child == 0) {
        announce(own_process());
        watch_self_if_unwatched(0);
    }
    return child;
}
