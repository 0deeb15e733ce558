// Reads and rewrites the dynamic symbols of a library that the loader has mapped.
#pragma once

#include <link.h>
#include <sys/mman.h>

#include "freestanding.h"

enum { SMALLEST_PAGE_BYTES = 4096, OLD_VERSION = 0x8000 };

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

static int is_current(const ElfW(Sym) * symbols, const ElfW(Versym) * versions, unsigned at) {
    return symbols[at].st_shndx != SHN_UNDEF && !(versions && versions[at] & OLD_VERSION);
}

// The current version of a symbol that the library itself defines, or null.
static ElfW(Sym) * find_symbol(const struct link_map* library, const char* name) {
    ElfW(Sym)* symbols = (ElfW(Sym)*)table(library, DT_SYMTAB);
    const ElfW(Versym)* versions = table(library, DT_VERSYM);
    const char* names = table(library, DT_STRTAB);
    const unsigned* gnu = table(library, DT_GNU_HASH);
    const unsigned* chains = 0;
    unsigned at = 0, hash = 5381;
    if (gnu) {
        for (const char* letter = name; *letter; ++letter) {
            hash = hash * 33 + (unsigned char)*letter;
        }
        const unsigned* buckets = gnu + 4 + 2 * gnu[2];
        chains = buckets + gnu[0] - gnu[1];
        if (!gnu[0] || !(at = buckets[hash % gnu[0]])) {
            return 0;
        }
    }
    for (const unsigned end = gnu ? -1u : count_symbols(library); at < end; ++at) {
        if (is_current(symbols, versions, at) && is_same(names + symbols[at].st_name, name)) {
            return &symbols[at];
        }
        if (chains && chains[at] & 1) {
            break;
        }
    }
    return 0;
}

static void* find(const struct link_map* library, const char* name) {
    const ElfW(Sym)* symbol = find_symbol(library, name);
    return symbol ? (void*)(library->l_addr + symbol->st_value) : 0;
}

static const struct link_map* first_loaded(const struct link_map* library) {
    while (library->l_prev) {
        library = library->l_prev;
    }
    return library;
}

// A copy may have any file name and soname, but it still defines HIP's calls. A library that only stands in
// front of the runtime has no `hipApiName`, or looks the real calls up with `dlsym`.
static int is_hip_runtime(const struct link_map* library) {
    const ElfW(Sym)* symbols = table(library, DT_SYMTAB);
    const char* names = table(library, DT_STRTAB);
    for (const ElfW(Dyn)* entry = library->l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_SONAME && after(names + entry->d_un.d_val, "libamdhip64")) {
            return 1;
        }
    }
    if (after(file_name_of(library->l_name), "libamdhip64") || find(library, "hipApiName")) {
        return 1;
    }
    if (!*library->l_name || !find(library, "hipMalloc") ||
        !(find(library, "hipLaunchKernel") || find(library, "hipModuleLaunchKernel"))) {
        return 0;
    }
    for (unsigned left = count_symbols(library); left--; ++symbols) {
        if (is_same(names + symbols->st_name, "dlsym")) {
            return 0;
        }
    }
    return 1;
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

// Points one of a library's own symbols elsewhere, in this process's copy and before anything is bound to it.
// The loader's hook for bindings would miss function pointers, and before glibc 2.35 also `-z now`.
static void repoint(const struct link_map* library, ElfW(Sym) * symbol, Word address) {
    // A page that is not written stays shared.
    if (address != library->l_addr + symbol->st_value) {
        symbol->st_value = address - library->l_addr;
    }
}

// The address of `environ`, given the C library. A program that names the variable holds it itself.
static char*** environment_of(const struct link_map* library) {
    char*** own = find(first_loaded(library), "__environ");
    return own ? own : find(library, "__environ");
}

typedef struct {
    const char* name;
    Word wrapper;
    // Gets the address of the call that is wrapped.
    void* real;
} Wrapper;
#define CALLING(name) {#name, (Word)wrapped_##name, &real_##name}
#define REPLACING(name) {#name, (Word)wrapped_##name, 0}

// Every process pays for this, so the names are looked up, and the thousands of others are never read.
static void wrap_calls(const struct link_map* library, const Wrapper* calls, unsigned count) {
    if (protect_symbols(library, PROT_WRITE)) {
        return;
    }
    for (unsigned at = 0; at < count; ++at) {
        ElfW(Sym)* symbol = find_symbol(library, calls[at].name);
        if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
            if (calls[at].real) {
                *(Word*)calls[at].real = library->l_addr + symbol->st_value;
            }
            repoint(library, symbol, calls[at].wrapper);
        }
    }
    protect_symbols(library, 0);
}
