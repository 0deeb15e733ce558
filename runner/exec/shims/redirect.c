// Named in LD_AUDIT, so the dynamic loader asks it about every library that it looks for. It swaps any
// library of HIP, HSA or SMI for ours, also one asked for by absolute path or found through an RPATH, which
// LD_LIBRARY_PATH cannot do. It uses no C library, so it works under any program's own loader and libc.

#include "cupy.h"
#include "follow.h"

static char path[sizeof folder_variable + LONGEST_NAME];

// The major version in a name's tail, such as `.so.6.4.43484` or `-1a2b3c.so.5`, as our file names have it.
static const char* hip_version_in(const char* tail) {
    for (; *tail; ++tail) {
        const char* major = after(tail, ".so.");
        if (major && *major >= '5' && *major <= '7') {
            return *major == '5' ? "5" : *major == '6' ? "6" : "7";
        }
    }
    return "any";
}

char* la_objsearch(const char* wanted, uintptr_t* cookie, unsigned flag) {
    (void)cookie, (void)flag;
    if (!*folder_variable || wanted == path) {
        return (char*)wanted;
    }
    // One file serves every version of the last two.
    static const struct {
        const char *name, *version;
    } libraries[] = {{"libamdhip64", 0}, {"libhiprtc", 0}, {"libhsa-runtime64", "1"}, {"librocm_smi64", "1"}};
    const char* name = file_name_of(wanted);
    for (unsigned at = 0; at < sizeof libraries / sizeof *libraries; ++at) {
        const char *tail = after(name, libraries[at].name), *version = libraries[at].version;
        if (!tail || (*tail != '.' && *tail != '-') || after(tail, "-builtins")) {
            continue;
        }
        // In an installed ROCm, the name without a version is a link to one with it.
        SCRATCH(char, target, MOST_PATH_BYTES);
        const int is_link = name != wanted && is_same(tail, ".so") && *read_link(wanted, target);
        version = version ? version : hip_version_in(is_link ? file_name_of(target) : tail);
        append(append(append(append(append(path, folder()), "/"), libraries[at].name), ".so."), version);
        return path;
    }
    return (char*)wanted;
}

unsigned la_objopen(struct link_map* library, Lmid_t space, uintptr_t* cookie) {
    (void)cookie;
    follow_library(library, space);
    look_for_cupy(library);
    if (is_reporting() && !after(library->l_name, folder()) && is_hip_runtime(library)) {
        SCRATCH(char, message, MOST_PATH_BYTES + 128);
        const int is_fit = length(library->l_name) < MOST_PATH_BYTES && is_plain(library->l_name);
        append(
            append(append(message, "a process loaded another HIP runtime ("), is_fit ? library->l_name : "?"),
            "), and so escaped the emulator and its checks");
        report_problem("Escaped", message);
    }
    return 0;
}
