// Reports the use of a program or a library that is older than its sources.
#pragma once

#include <sys/stat.h>

#include "report.h"

// Holds `/INODE.SECONDS.NANOSECONDS=NAME/` for each such file. Most commands have none.
#define OUTDATED_NAME "GFXMATRIX_OUTDATED="
static const char* outdated_files;

static void report_if_outdated(const char* path) {
    struct stat file;
    if (!outdated_files || system_call(SYS_newfstatat, AT_FDCWD, (long)path, (long)&file, 0)) {
        return;
    }
    char mark[80], message[512];
    char* date = append(append_number(append(mark, "/"), file.st_ino), ".");
    // A program that is built again may get its old inode, and within the same second.
    append(append_number(append(append_number(date, file.st_mtim.tv_sec), "."), file.st_mtim.tv_nsec), "=");
    const char* name = after_last(outdated_files, mark);
    if (!name) {
        return;
    }
    char* end = append(message, "the case used `");
    while (*name && *name != '/' && end < message + 256) {
        *end++ = *name++;
    }
    append(end, "`, which is older than its sources; have the steps build it, or list it in `inputs`");
    report_problem("Escaped", message);
}
