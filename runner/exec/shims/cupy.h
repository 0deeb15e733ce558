// Switches CuPy's memory pool off, since no variable of its own does that. This steps in where Python loads
// CuPy's allocator, so it needs nothing of Python's search path, which `-I` or a script may replace.
#pragma once

#include "report.h"
#include "symbols.h"

#define NO_CUPY_POOL_NAME "GFXMATRIX_NO_CUPY_POOL="

// CuPy is still being imported, and sets its pool up last. Python marks the end of that on the module's spec.
static const char unpooling[] =
    "exec('''if True:\n"
    "    import sys\n"
    "    cupy = sys.modules['cupy']\n"
    "    spec, plain = cupy.__spec__, type(cupy.__spec__)\n"
    "    if not spec._initializing: raise ImportError('CuPy is imported already')\n"
    "    def note(spec, name, value):\n"
    "        plain.__setattr__(spec, name, value)\n"
    "        if name == '_initializing' and not value:\n"
    "            spec.__class__ = plain\n"
    "            if 'cupy' in sys.modules: cupy.cuda.set_allocator(None)\n"
    "    spec.__class__ = type(plain.__name__, (plain,), {'__setattr__': note})\n"
    "''', {})";

static int wants_no_pool;
static void* (*real_start_of_allocator)(void);
static int (*run_python)(const char*, void*);

__attribute__((constructor)) static void read_wish(int count, char** arguments, char** environment) {
    (void)count, (void)arguments;
    wants_no_pool = value_in(environment, NO_CUPY_POOL_NAME) != 0;
}

static void report_pool(void) {
    report_problem("Escaped", "CuPy's memory pool could not be switched off, and would hide overruns; "
                              "set GFXMATRIX_KEEP_CUPY_POOL=1 to accept that");
}

// The loader has let go of its lock by now, and this thread holds the interpreter's.
static void* start_allocator(void) {
    if (!run_python || run_python(unpooling, 0)) {
        report_pool();
    }
    return real_start_of_allocator();
}

static void look_for_cupy(const struct link_map* library) {
    const int is_allocator = wants_no_pool && after_last(library->l_name, "/cupy/cuda/memory.");
    ElfW(Sym)* start = is_allocator ? find_symbol(library, "PyInit_memory") : 0;
    if (!start) {
        return;
    }
    for (const struct link_map* other = library; other && !run_python; other = other->l_prev) {
        run_python = find(other, "PyRun_SimpleStringFlags");
    }
    if (protect_symbols(library, PROT_WRITE)) {
        report_pool();
        return;
    }
    real_start_of_allocator = (void*)(library->l_addr + start->st_value);
    repoint(library, start, (Word)start_allocator);
    protect_symbols(library, 0);
}
