// The compiler would move a trap that does not return behind any loop in which other lanes still spin.
extern "C" __attribute__((device, always_inline, nodebug, used)) inline void
__ubsan_handle_shift_out_of_bounds_minimal() {
    asm volatile("s_trap 2");
}
