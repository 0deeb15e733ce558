// The host chooses each lane's place, so one kernel meets every pattern of addresses.

constexpr int WORDS = 256;
using Four = int __attribute__((ext_vector_type(4)));

// One workgroup of 64. `out` has 64 words for each kind of load, and then the words that the store goes to.
KERNEL
moves(const int* places, const int* data, int* out) {
    SHARED int table[WORDS];
    volatile int own[WORDS];
    int place = places[THREAD];
    for (int word = 0; word < WORDS; ++word) {
        own[word] = data[word] + THREAD;
    }
    for (int word = THREAD; word < WORDS; word += 64) {
        table[word] = data[word];
    }
    barrier();
    Four four = reinterpret_cast<const Four*>(data)[place / 4];
    out[THREAD] = data[place];
    out[64 + THREAD] = table[place];
    out[128 + THREAD] = own[place];
    out[192 + THREAD] = reinterpret_cast<const unsigned char*>(data)[4 * place + 1];
    out[256 + THREAD] = four.x + 2 * four.y + 3 * four.z + 4 * four.w;
    out[320 + place] = -place;
}

// The first 64 threads write their places. The others read or write theirs, with no barrier between.
template <bool others_write> DEVICE void touch_places(const int* places, int* out) {
    SHARED int table[WORDS];
    table[THREAD] = table[128 + THREAD] = 0;
    barrier();
    int place = places[THREAD], seen = 0;
    if (THREAD < 64 || others_write) {
        table[place] = THREAD + 1;
    } else {
        seen = table[place];
    }
    barrier();
    out[THREAD] = seen + table[THREAD];
}

KERNEL
others_read(const int* places, int* out) {
    touch_places<false>(places, out);
}

KERNEL
others_write(const int* places, int* out) {
    touch_places<true>(places, out);
}

KERNEL
reads_in_order(const int* places, int* out) {
    SHARED int table[WORDS];
    table[places[THREAD]] = THREAD;
    barrier();
    out[THREAD] = table[THREAD];
}
