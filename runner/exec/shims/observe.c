// Named in LD_AUDIT while a command runs on a real GPU. It wraps the launch calls of libamdhip64 and libcuda,
// however the program reaches them, and appends to the report which device took each launch.
// It uses no C library, so it works under any program's own loader and libc.
#include "follow.h"

// All the calls take only integers and pointers, and none takes more words than this.
#define WORDS(type)                                                                                          \
    type w0, type w1, type w2, type w3, type w4, type w5, type w6, type w7, type w8, type w9, type w10,      \
        type w11, type w12, type w13, type w14
typedef int (*Call)(WORDS(Word));

enum Kind {
    LAUNCH,
    LAUNCH_CONFIGURED,
    LAUNCH_ON_MANY,
    KERNEL_NODE,
    ANY_NODE,
    GRAPH_LAUNCH,
    LOAD,
    LOOK_UP,
    CONFIGURE,
    LAST_ERROR,
    WAIT
};
enum { ILLEGAL_ADDRESS = 700, FAILED_ASSERT = 710, LAUNCH_FAILURE = 719, KERNEL_NODE_TYPE = 0 };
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
    {"hipHccModuleLaunchKernel", LAUNCH, 8},
    {"_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_", LAUNCH,
     8},
    {"hipModuleLaunchCooperativeKernel", LAUNCH, 8},
    {"hipLaunchCooperativeKernelMultiDevice", LAUNCH_ON_MANY, 0},
    {"hipExtLaunchMultiKernelMultiDevice", LAUNCH_ON_MANY, 0},
    {"hipModuleLaunchCooperativeKernelMultiDevice", LAUNCH_ON_MANY, 0},
    {"hipLaunchKernelExC", LAUNCH_CONFIGURED, 0},
    {"hipDrvLaunchKernelEx", LAUNCH_CONFIGURED, 0},
    {"hipGraphAddKernelNode", KERNEL_NODE, 0},
    {"hipGraphAddNode", ANY_NODE, 0},
    {"hipGraphLaunch", GRAPH_LAUNCH, 0},
    {"hipModuleLoad", LOAD, 0},
    {"hipModuleLoadData", LOAD, 0},
    {"hipModuleLoadDataEx", LOAD, 0},
    {"hipGetProcAddress", LOOK_UP, 0},
    {"__hipPopCallConfiguration", CONFIGURE, 0},
    {"hipGetLastError", LAST_ERROR, 0},
    {"hipPeekAtLastError", LAST_ERROR, 0},
    {"hipExtGetLastError", LAST_ERROR, 0},
    {"hipDeviceSynchronize", WAIT, 0},
    {"hipStreamSynchronize", WAIT, 0},
    {"hipEventSynchronize", WAIT, 0},
    {"hipMemcpy", WAIT, 0},
    {"cuLaunchKernel", LAUNCH, 8},
    {"cuLaunchCooperativeKernel", LAUNCH, 8},
    {"cuLaunchKernelEx", LAUNCH_CONFIGURED, 0},
    {"cuGraphAddKernelNode", KERNEL_NODE, 0},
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

enum { MOST_SLOTS = 64, MOST_DEVICES = 256, THREAD_SLOTS = 4096 };

static struct Slot slots[MOST_SLOTS];
static int slots_taken;
static char is_described[MOST_DEVICES];
static int has_drop_in, graphs_hold_kernels;

// Without a C library there is no thread-local storage, so these go by the thread's id.
static struct Thread {
    // Its next launch comes from `<<<>>>`, which drops the error code.
    int is_configured;
    // The code with which its last such launches were refused, and how many they were.
    int refusal, refusals;
} threads[THREAD_SLOTS];

static int is_hip(const struct Slot* slot) {
    return slot->hook->name[0] != 'c';
}

static void describe(const struct Slot* slot, int device) {
    char address[64];
    SCRATCH(char, event, MOST_PATH_BYTES + 64);
    SCRATCH(Word, properties, 256);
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
    for (const struct link_map* loaded = first_loaded(slot->library); loaded; loaded = loaded->l_next) {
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

// A refusal counts until the program has been given its code.
static void track_refusals(const struct Hook* hook, int status, int lacks_code) {
    struct Thread* thread = &threads[system_call(SYS_gettid, 0, 0, 0, 0) % THREAD_SLOTS];
    const int is_dropped = thread->is_configured || is_same(hook->name, "hipExtLaunchKernel");
    thread->is_configured = hook->kind == CONFIGURE;
    if (!status) {
        thread->refusals = hook->kind == LAST_ERROR ? 0 : thread->refusals;
        return;
    }
    char message[128], event[256];
    append(append_number(append(message, "a launch was refused with HIP error "), status),
           ", and the program never asked for the error");
    if (hook->kind == LAUNCH && is_dropped && !lacks_code) {
        thread->refusals = thread->refusal == status ? thread->refusals + 1 : 1;
        thread->refusal = status;
        report_problem("UnseenRefusal", message);
    } else if (hook->kind == LAST_ERROR && thread->refusals && thread->refusal == status) {
        char* end =
            append(append(append(event, "\n{\"RefusalSeen\":{\"message\":\""), message), "\",\"count\":");
        append(append_number(end, thread->refusals), "}}");
        report(event);
        thread->refusals = 0;
    }
}

static Word wrap(const char* name, Word real, struct link_map* library);

static int call(const struct Slot* slot, WORDS(Word)) {
    const Word words[] = {WORDS()};
    const int status = slot->real(WORDS());
    const enum Kind kind = slot->hook->kind;
    const int is_query = kind == CONFIGURE || kind == LAST_ERROR || kind == WAIT;
    const int lacks_code =
        !is_query && (status == NO_BINARY || (status == INVALID_FUNCTION && kind == LAUNCH && is_hip(slot)));
    if (kind == LAUNCH || kind == CONFIGURE || kind == LAST_ERROR) {
        track_refusals(slot->hook, status, lacks_code);
    }
    if (lacks_code) {
        report_problem(kind == LOAD ? "NoCode" : "Unsupported", "the program has no code for this GPU");
    } else if (kind == WAIT &&
               (status == ILLEGAL_ADDRESS || status == FAILED_ASSERT || status == LAUNCH_FAILURE)) {
        // From HIP 7 on, the process outlives a fault.
        report_problem("Fault", "a kernel faulted or trapped on the GPU");
    } else if (status) {
        return status;
    } else if (kind == LAUNCH || kind == LAUNCH_CONFIGURED) {
        note_launch(slot, kind == LAUNCH ? words[slot->hook->stream] : ((Word*)w0)[STREAM_IN_CONFIGURATION]);
    } else if (kind == LAUNCH_ON_MANY) {
        note_launch(slot, 0);
    } else if (kind == KERNEL_NODE || (kind == ANY_NODE && *(int*)w4 == KERNEL_NODE_TYPE)) {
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

static void wrap_symbols(struct link_map* library) {
    if (protect_symbols(library, PROT_WRITE)) {
        return;
    }
    ElfW(Sym)* symbols = (ElfW(Sym)*)table(library, DT_SYMTAB);
    const ElfW(Versym)* versions = table(library, DT_VERSYM);
    const char* names = table(library, DT_STRTAB);
    for (unsigned at = count_symbols(library); at--;) {
        ElfW(Sym)* symbol = &symbols[at];
        if (is_current(symbols, versions, at) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
            repoint(library, symbol,
                    wrap(names + symbol->st_name, library->l_addr + symbol->st_value, library));
        }
    }
    protect_symbols(library, 0);
}

unsigned la_objopen(struct link_map* library, Lmid_t space, uintptr_t* cookie) {
    (void)cookie;
    follow_library(library, space);
    const char* name = file_name_of(library->l_name);
    has_drop_in |= is_same(name, "libgfxmatrix_hip.so");
    if (is_reporting() && (is_hip_runtime(library) || after(name, "libcuda.so"))) {
        wrap_symbols(library);
    }
    return 0;
}
