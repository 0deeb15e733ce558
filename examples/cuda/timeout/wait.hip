// Ends by itself, so that it cannot wedge a GPU even if nothing stops it.
extern "C" __global__ void wait(unsigned* done, unsigned milliseconds) {
    const unsigned long long end = __nvvm_read_ptx_sreg_globaltimer() + milliseconds * 1000000ull;
    while (__nvvm_read_ptx_sreg_globaltimer() < end) {
    }
    *done = 1;
}
