// Runs a twin program's kernel, one workgroup after another, with a thread for each work-item.
// Arguments: input file, output words, salt, then three grid and three workgroup extents.
#include "twin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

KERNEL
test(const u64* in, u64* out, u64 salt);

thread_local u32 THREAD, THREAD_Y, THREAD_Z;
u32 GROUP, GROUP_Y, GROUP_Z, GROUP_SIZE, GROUP_SIZE_Y, GROUP_SIZE_Z, GRID_SIZE, GRID_SIZE_Y;

static pthread_barrier_t workgroup;
static u64 in[64 * ROW], *out, salt;

void barrier() {
    pthread_barrier_wait(&workgroup);
}

// Older runtime libraries lack this conversion.
extern "C" __attribute__((weak)) bf16 __truncsfbf2(f32 value) {
    u32 bits = __builtin_bit_cast(u32, value);
    return from_bits<bf16>(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static void* work_item(void* number) {
    THREAD = u64(number) % GROUP_SIZE;
    THREAD_Y = u64(number) / GROUP_SIZE % GROUP_SIZE_Y;
    THREAD_Z = u64(number) / GROUP_SIZE / GROUP_SIZE_Y;
    test(in, out, salt);
    return nullptr;
}

static void run_workgroup() {
    pthread_t threads[ROW];
    u64 count = GROUP_SIZE * GROUP_SIZE_Y * GROUP_SIZE_Z;
    pthread_barrier_init(&workgroup, nullptr, count);
    for (u64 number = 0; number < count; number++) {
        if (pthread_create(&threads[number], nullptr, work_item, (void*)number) != 0) {
            abort();
        }
    }
    for (u64 number = 0; number < count; number++) {
        pthread_join(threads[number], nullptr);
    }
    pthread_barrier_destroy(&workgroup);
}

int main(int, char** arguments) {
    auto number = [&](int index) { return strtoul(arguments[index], nullptr, 10); };
    if (fread(in, 1, sizeof in, fopen(arguments[1], "rb")) == 0) {
        return 1;
    }
    out = (u64*)calloc(number(2), sizeof *out);
    salt = number(3);
    GROUP_SIZE = number(7), GROUP_SIZE_Y = number(8), GROUP_SIZE_Z = number(9);
    GRID_SIZE = number(4) * GROUP_SIZE, GRID_SIZE_Y = number(5) * GROUP_SIZE_Y;
    for (GROUP_Z = 0; GROUP_Z < number(6); GROUP_Z++) {
        for (GROUP_Y = 0; GROUP_Y < number(5); GROUP_Y++) {
            for (GROUP = 0; GROUP < number(4); GROUP++) {
                run_workgroup();
            }
        }
    }
    fwrite(out, sizeof *out, number(2), stdout);
}
