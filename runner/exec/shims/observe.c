// Named in LD_AUDIT while a command runs on a real GPU. It wraps the launch calls of libamdhip64 and libcuda,
// however the program reaches them, and appends to the report which device took each launch.
// It uses no C library, so it works under any program's own loader and libc.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "freestanding.h"

typedef unsigned long Word;
// All the calls take only integers and pointers, and none takes more words than this.
#define WORDS(type)                                                                                          \
    type w0, type w1, type w2, type w3, type w4, type w5, type w6, type w7, type w8, type w9, type w10,      \
        type w11, type w12, type w13, type w14
typedef int (*Call)(WORDS(Word));

enum Kind { LAUNCH, LAUNCH_CONFIGURED, GRAPH_NODE, GRAPH_LAUNCH, LOAD, LOOK_UP };
enum { INVALID_FUNCTION = 98, NO_BINARY = 209, CAPTURING = 1, STREAM_IN_CONFIGURATION = 4 };

static const struct Hook {
    const char* name;
    enum Kind kind;
    // The word that holds the stream. A dim3 takes two.
    int stream;
} hooks[] = {
    {"hipLaunchKernel", LAUNCH, 7},
    {"hipExtLaunchKernel", LAUNCH, 7},
    {"hipLaunchCooperativeKernel", LAUNCH, 7},
    {"hipModuleLaunchKernel", LAUNCH, 8},
    {"hipExtModuleLaunchKernel", LAUNCH, 8},
    {"_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j",
     LAUNCH, 8},
    {"hipModuleLaunchCooperativeKernel", LAUNCH, 8},
    {"hipLaunchKernelExC", LAUNCH_CONFIGURED, 0},
    {"hipDrvLaunchKernelEx", LAUNCH_CONFIGURED, 0},
    {"hipGraphAddKernelNode", GRAPH_NODE, 0},
    {"hipGraphLaunch", GRAPH_LAUNCH, 0},
    {"hipModuleLoad", LOAD, 0},
    {"hipModuleLoadData", LOAD, 0},
    {"hipModuleLoadDataEx", LOAD, 0},
    {"hipGetProcAddress", LOOK_UP, 0},
    {"cuLaunchKernel", LAUNCH, 8},
    {"cuLaunchCooperativeKernel", LAUNCH, 8},
    {"cuLaunchKernelEx", LAUNCH_CONFIGURED, 0},
    {"cuGraphAddKernelNode", GRAPH_NODE, 0},
    {"cuGraphLaunch", GRAPH_LAUNCH, 0},
    {"cuModuleLoad", LOAD, 0},
    {"cuModuleLoadData", LOAD, 0},
    {"cuModuleLoadDataEx", LOAD, 0},
    {"cuGetProcAddress", LOOK_UP, 0},
};

// One wrapped function, and the calls of its library with which we ask about a launch.
struct Slot {
    Call real;
    const struct Hook* hook;
    struct link_map* library;
    int (*current_device)(int*);
    int (*is_capturing)(Word, int*);
};

enum { MOST_SLOTS = 64, MOST_DEVICES = 256, MOST_PATH_BYTES = 4096, SMALLEST_PAGE_BYTES = 4096 };

static struct Slot slots[MOST_SLOTS];
static int slots_taken;
static char report_path[MOST_PATH_BYTES];
static char is_described[MOST_DEVICES];
static int has_drop_in, graphs_hold_kernels;

// glibc passes the environment to constructors.
__attribute__((constructor)) static void find_report(int count, char** arguments, char** environment) {
    (void)count, (void)arguments;
    for (; *environment; ++environment) {
        const char* path = after(*environment, "GFXMATRIX_LAUNCH_REPORT=");
        if (path && length(path) < MOST_PATH_BYTES) {
            append(report_path, path);
        }
    }
}

static long system_call(long number, long a, long b, long c, long d) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

// One write for each event, which starts with a line break. An event that is lost only costs evidence.
static void report(const char* event) {
    long file =
        system_call(SYS_openat, AT_FDCWD, (long)report_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file >= 0) {
        system_call(SYS_write, file, (long)event, length(event), 0);
        system_call(SYS_close, file, 0, 0, 0);
    }
}

static int is_same(const char* text, const char* other) {
    const char* rest = after(text, other);
    return rest && !*rest;
}

static const void* table(const struct link_map* library, long tag) {
    for (const ElfW(Dyn)* entry = library->l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) {
            // The loader relocates these in place, unless they are read-only.
            return (void*)(entry->d_un.d_ptr + (entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0));
        }
    }
    return 0;
}

// Only the hash tables say how many symbols there are.
static unsigned count_symbols(const struct link_map* library) {
    const unsigned *plain = table(library, DT_HASH), *gnu = table(library, DT_GNU_HASH);
    if (plain || !gnu) {
        return plain ? plain[1] : 0;
    }
    const unsigned *buckets = gnu + 4 + 2 * gnu[2], *chains = buckets + gnu[0];
    unsigned last = gnu[1];
    for (unsigned bucket = 0; bucket < gnu[0]; ++bucket) {
        last = buckets[bucket] > last ? buckets[bucket] : last;
    }
    while (!(chains[last - gnu[1]] & 1)) {
        ++last;
    }
    return last + 1;
}

static void* find(const struct link_map* library, const char* name) {
    const ElfW(Sym)* symbols = table(library, DT_SYMTAB);
    const char* names = table(library, DT_STRTAB);
    for (unsigned left = count_symbols(library); left--; ++symbols) {
        if (symbols->st_shndx != SHN_UNDEF && is_same(names + symbols->st_name, name)) {
            return (void*)(library->l_addr + symbols->st_value);
        }
    }
    return 0;
}

static int is_hip(const struct Slot* slot) {
    return slot->hook->name[0] != 'c';
}

// Whether JSON can hold it as it is.
static int is_plain(const char* text) {
    while ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\') {
        ++text;
    }
    return !*text;
}

static void describe(const struct Slot* slot, int device) {
    char event[MOST_PATH_BYTES + 64], address[64];
    Word properties[256];
    int (*locate)(char*, int, int) =
        find(slot->library, is_hip(slot) ? "hipDeviceGetPCIBusId" : "cuDeviceGetPCIBusId");
    int (*newer)(void*, int) = find(slot->library, "hipGetDevicePropertiesR0600");
    int (*read)(void*, int) = newer ? newer : find(slot->library, "hipGetDeviceProperties");
    const char* arch = read && !read(properties, device) ? (char*)properties + (newer ? 1160 : 396) : "";
    char* end = append(event, "\n{\"Gpu\":{\"address\":\"");
    end = append(append(end, locate && !locate(address, sizeof address, device) ? address : ""),
                 "\",\"arch\":\"");
    append(append(append(end, arch), "\",\"is_emulated\":"), has_drop_in ? "true}}" : "false}}");
    report(event);
    const struct link_map* loaded = slot->library;
    while (loaded->l_prev) {
        loaded = loaded->l_prev;
    }
    for (; loaded; loaded = loaded->l_next) {
        if (loaded->l_name[0] == '/' && length(loaded->l_name) < MOST_PATH_BYTES &&
            is_plain(loaded->l_name)) {
            append(append(append(event, "\n{\"Library\":\""), loaded->l_name), "\"}");
            report(event);
        }
    }
}

// A kernel that goes into a graph has not run yet.
static void note_launch(const struct Slot* slot, Word stream) {
    int state = 0, device = 0;
    if (stream && slot->is_capturing && !slot->is_capturing(stream, &state) && state == CAPTURING) {
        graphs_hold_kernels = 1;
    } else if (slot->current_device && !slot->current_device(&device) && (unsigned)device < MOST_DEVICES) {
        if (!is_described[device]) {
            describe(slot, device);
            is_described[device] = 1;
        }
        report("\n\"Launch\"");
    }
}

static Word wrap(const char* name, Word real, struct link_map* library);

static int call(const struct Slot* slot, WORDS(Word)) {
    const Word words[] = {WORDS()};
    const int status = slot->real(WORDS());
    const enum Kind kind = slot->hook->kind;
    if (status == NO_BINARY || (status == INVALID_FUNCTION && kind == LAUNCH && is_hip(slot))) {
        report("\n{\"Problem\":{\"kind\":\"NoCode\",\"message\":\"the program has no code for this GPU\"}}");
    } else if (status) {
        return status;
    } else if (kind == LAUNCH || kind == LAUNCH_CONFIGURED) {
        note_launch(slot, kind == LAUNCH ? words[slot->hook->stream] : ((Word*)w0)[STREAM_IN_CONFIGURATION]);
    } else if (kind == GRAPH_NODE) {
        graphs_hold_kernels = 1;
    } else if (kind == GRAPH_LAUNCH && graphs_hold_kernels) {
        note_launch(slot, 0);
    } else if (kind == LOOK_UP && w0 && w1 && *(Word*)w1) {
        *(Word*)w1 = wrap((const char*)w0, *(Word*)w1, slot->library);
    }
    return status;
}

// C has no closures, so each slot has a function of its own.
#define EIGHT(each, high)                                                                                    \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6)        \
        each(high##7)
#define ALL_SLOTS(each)                                                                                      \
    EIGHT(each, 00)                                                                                          \
    EIGHT(each, 01)                                                                                          \
    EIGHT(each, 02) EIGHT(each, 03) EIGHT(each, 04) EIGHT(each, 05) EIGHT(each, 06) EIGHT(each, 07)
#define DEFINE(octal)                                                                                        \
    static int wrapper_##octal(WORDS(Word)) {                                                                \
        return call(&slots[octal], WORDS());                                                                 \
    }
#define NAME(octal) wrapper_##octal,
ALL_SLOTS(DEFINE)
static const Call wrappers[MOST_SLOTS] = {ALL_SLOTS(NAME)};

// A name may end in a mark for the per-thread default stream, or in a version.
static const struct Hook* hook_for(const char* name) {
    for (const struct Hook* hook = hooks; hook < hooks + sizeof hooks / sizeof *hooks; ++hook) {
        const char* rest = after(name, hook->name);
        if (rest && (!*rest || is_same(rest, "_spt") || is_same(rest, "_ptsz") || is_same(rest, "_v2"))) {
            return hook;
        }
    }
    return 0;
}

static Word wrap(const char* name, Word real, struct link_map* library) {
    const struct Hook* hook = hook_for(name);
    if (!hook) {
        return real;
    }
    for (int at = 0; at < MOST_SLOTS; ++at) {
        if ((Word)wrappers[at] == real || (Word)__atomic_load_n(&slots[at].real, __ATOMIC_ACQUIRE) == real) {
            // The library may have been closed and opened again.
            slots[at].library = library;
            return (Word)wrappers[at];
        }
    }
    const int at = __atomic_fetch_add(&slots_taken, 1, __ATOMIC_RELAXED);
    if (at >= MOST_SLOTS) {
        return real;
    }
    struct Slot* slot = &slots[at];
    slot->hook = hook;
    slot->library = library;
    slot->current_device = find(library, is_hip(slot) ? "hipGetDevice" : "cuCtxGetDevice");
    slot->is_capturing = find(library, is_hip(slot) ? "hipStreamIsCapturing" : "cuStreamIsCapturing");
    __atomic_store_n(&slot->real, (Call)real, __ATOMIC_RELEASE);
    return (Word)wrappers[at];
}

// Gives the segment that holds the symbols its own protection, and `more`.
static long protect_symbols(const struct link_map* library, long more) {
    const ElfW(Ehdr)* file = (void*)library->l_addr;
    const ElfW(Phdr)* segment = (void*)(library->l_addr + file->e_phoff);
    const Word symbols = (Word)table(library, DT_SYMTAB) - library->l_addr;
    for (int left = file->e_phnum; left--; ++segment) {
        if (segment->p_type == PT_LOAD && symbols - segment->p_vaddr < segment->p_memsz) {
            const Word start = library->l_addr + segment->p_vaddr, page = start & -SMALLEST_PAGE_BYTES;
            const long own =
                (segment->p_flags & PF_X ? PROT_EXEC : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0);
            return system_call(SYS_mprotect, page, start + segment->p_memsz - page, PROT_READ | own | more,
                               0);
        }
    }
    return -1;
}

// Points the runtime's own symbols at the wrappers, in this process's copy and before anything is bound to
// them. The loader's hook for bindings would miss function pointers, and before glibc 2.35 also `-z now`.
static void wrap_symbols(struct link_map* library) {
    if (protect_symbols(library, PROT_WRITE)) {
        return;
    }
    ElfW(Sym)* symbol = (ElfW(Sym)*)table(library, DT_SYMTAB);
    const char* names = table(library, DT_STRTAB);
    for (unsigned left = count_symbols(library); left--; ++symbol) {
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
            symbol->st_value =
                wrap(names + symbol->st_name, library->l_addr + symbol->st_value, library) - library->l_addr;
        }
    }
    protect_symbols(library, 0);
}

unsigned la_version(unsigned version) {
    return version < 2 ? version : 2;
}

unsigned la_objopen(struct link_map* library, Lmid_t space, uintptr_t* cookie) {
    (void)space, (void)cookie;
    const char* name = file_name_of(library->l_name);
    has_drop_in |= is_same(name, "libgfxmatrix_hip.so");
    if (*report_path && (after(name, "libamdhip64") || after(name, "libcuda.so"))) {
        wrap_symbols(library);
    }
    return 0;
}
