// Appends events to the report. `Event` in the protocol crate defines their form.
#pragma once

#include "scratch.h"

#define REPORT_NAME "GFXMATRIX_LAUNCH_REPORT="
#define FOLDER_NAME "GFXMATRIX_HIP_FOLDER="
enum { LONGEST_NAME = 32 };

// These two as the process got them, with their names. They are empty if it got none.
static char report_variable[sizeof REPORT_NAME + MOST_PATH_BYTES];
static char folder_variable[sizeof FOLDER_NAME + MOST_PATH_BYTES];

// The folder that holds our libraries.
static const char* folder(void) {
    return folder_variable + length(FOLDER_NAME);
}

static int is_reporting(void) {
    return *report_variable && *folder_variable;
}

// One write for each event, which starts with a line break.
static void report(const char* event) {
    const long path = (long)(report_variable + length(REPORT_NAME));
    const long file =
        system_call(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file >= 0) {
        system_call(SYS_write, file, (long)event, length(event), 0);
        system_call(SYS_close, file, 0, 0, 0);
    }
}

// Says whether a failure of the process may be for want of a program.
static void report_doubt(int process, int holds) {
    char event[128];
    char* end = append_number(append(event, "\n{\"Doubt\":{\"process\":"), process);
    append(end, holds ? ",\"holds\":true}}" : ",\"holds\":false}}");
    report(event);
}

static void report_problem(const char* kind, const char* message) {
    SCRATCH(char, event, length(message) + 128);
    char* end = append(append(append(event, "\n{\"Problem\":{\"kind\":\""), kind), "\",\"message\":\"");
    append(append_number(append(append(end, message), "\",\"process\":"), own_process()), "}}");
    report(event);
}
