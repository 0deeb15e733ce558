// Memory for all that is too large for a caller's stack. gtest starts a death test on one or two pages, and a
// signal handler may have no more.
#pragma once

#include <sys/mman.h>

#include "freestanding.h"

// Blocks are used again and never unmapped, since a child of `vfork` has no chance to do that.
typedef struct Block {
    struct Block* next;
    int is_taken;
    Word bytes;
    char* start;
} Block;

enum { LEAST_BLOCK_BYTES = 32 << 10 };
static Word first_room[LEAST_BLOCK_BYTES / sizeof(Word)];
static Block first_block = {0, 0, sizeof first_room, (char*)first_room};

static Block* take_block(Word bytes) {
    for (Block* block = &first_block; block; block = __atomic_load_n(&block->next, __ATOMIC_ACQUIRE)) {
        if (block->bytes >= bytes && !__atomic_exchange_n(&block->is_taken, 1, __ATOMIC_ACQUIRE)) {
            return block;
        }
    }
    bytes += LEAST_BLOCK_BYTES;
    Block* block = (Block*)long_system_call(SYS_mmap, 0, sizeof *block + bytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // Going on would hide what we were about to report.
    if ((long)block < 0) {
        __builtin_trap();
    }
    *block = (Block){0, 1, bytes, (char*)(block + 1)};
    while (!__atomic_compare_exchange_n(&first_block.next, &block->next, block, 0, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
    return block;
}

static void give_back(Block** block) {
    __atomic_store_n(&(*block)->is_taken, 0, __ATOMIC_RELEASE);
}

// Like `type name[count]`.
#define SCRATCH(type, name, count)                                                                           \
    __attribute__((cleanup(give_back))) Block* name##_block = take_block(sizeof(type) * (count));            \
    type* const name = (type*)name##_block->start

// Calls `function(0, 0)` on the stack that ends at `top`.
__attribute__((visibility("hidden"))) void call_on_stack(void (*function)(const char*, Word), void* top);
__asm__(".pushsection .text\n"
        ".balign 4\n"
        "call_on_stack:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "  pushq %rbp\n"
        "  movq %rsp, %rbp\n"
        "  .cfi_def_cfa %rbp, 16\n"
        "  .cfi_offset %rbp, -16\n"
        "  movq %rsi, %rsp\n"
        "  movq %rdi, %rax\n"
        "  xorl %edi, %edi\n"
        "  xorl %esi, %esi\n"
        "  call *%rax\n"
        "  leave\n"
#else
        "  stp x29, x30, [sp, -16]!\n"
        "  mov x29, sp\n"
        "  .cfi_def_cfa x29, 16\n"
        "  .cfi_offset x29, -16\n"
        "  .cfi_offset x30, -8\n"
        "  mov sp, x1\n"
        "  mov x2, x0\n"
        "  mov x0, 0\n"
        "  mov x1, 0\n"
        "  blr x2\n"
        "  mov sp, x29\n"
        "  ldp x29, x30, [sp], 16\n"
#endif
        "  ret\n"
        ".cfi_endproc\n"
        ".popsection");
