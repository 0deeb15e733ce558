// A shim gives the runtime one soname and the real library's symbol versions. The build script appends a
// FORWARD line for each name, and defines LACKS. Jumps keep every argument where it is, whatever the call's
// signature.

// `forward name, to` defines `name`. It jumps to `to` if the runtime has that, and else to LACKS with its own
// name.
__asm__(".macro forward name, to\n"
        ".pushsection .rodata\n"
        "1: .asciz \"\\name\"\n"
        ".popsection\n"
        ".pushsection .text\n"
        ".weak \\to\n"
        ".globl \\name\n"
        ".type \\name, %function\n"
        "\\name:\n"
#if defined(__x86_64__)
        "  endbr64\n"
        "  movq \\to@GOTPCREL(%rip), %r11\n"
        "  testq %r11, %r11\n"
        "  jz 2f\n"
        "  jmp *%r11\n"
        "2: leaq 1b(%rip), %rdi\n"
        "  jmp " LACKS "@PLT\n"
#elif defined(__aarch64__)
        "  hint 34\n"
        "  adrp x16, :got:\\to\n"
        "  ldr x16, [x16, :got_lo12:\\to]\n"
        "  cbz x16, 2f\n"
        "  br x16\n"
        "2: adrp x0, 1b\n"
        "  add x0, x0, :lo12:1b\n"
        "  b " LACKS "\n"
#else
#error "the drop-in runtime needs x86-64 or AArch64"
#endif
        ".size \\name, . - \\name\n"
        ".popsection\n"
        ".endm");

#define FORWARD(name, to) __asm__("forward " #name ", " #to);

void gfxmatrix_hip_loaded(void);

__attribute__((constructor)) static void announce(void) {
    gfxmatrix_hip_loaded();
}
