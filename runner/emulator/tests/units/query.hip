// One query of the ray unit, with every operand read from memory.

using u32x2 = u32 __attribute__((ext_vector_type(2)));
using u32x4 = u32 __attribute__((ext_vector_type(4)));
using u32x10 = u32 __attribute__((ext_vector_type(10)));
using f32x3 = float __attribute__((ext_vector_type(3)));
using f32x4 = float __attribute__((ext_vector_type(4)));
using f16x4 = _Float16 __attribute__((ext_vector_type(4)));

struct Operands {
    u32x4 descriptor;
    f32x4 origin, direction, inverse;
    u64 pointer;
    u32x2 nodes;
    float extent;
    u32 mask;
};

#define SINGLE(name, suffix, Direction)                                                                      \
    KERNEL                                                                                                   \
    name(const Operands* in, u32x4* out) {                                                                   \
        *out = __builtin_amdgcn_image_bvh_intersect_ray##suffix(                                             \
            in->pointer, in->extent, in->origin, __builtin_convertvector(in->direction, Direction),          \
            __builtin_convertvector(in->inverse, Direction), in->descriptor);                                \
    }

SINGLE(bvh, , f32x4)
SINGLE(bvh64, _l, f32x4)
SINGLE(bvh_a16, _h, f16x4)
SINGLE(bvh64_a16, _lh, f16x4)

#ifdef __GFX12__
// The origin and the direction follow the ten results.
#define WIDE(name, builtin, nodes)                                                                           \
    KERNEL                                                                                                   \
    name(const Operands* in, u32* out) {                                                                     \
        f32x3 origin, direction;                                                                             \
        const u32x10 words = builtin(in->pointer, in->extent, in->mask, in->origin.xyz, in->direction.xyz,   \
                                     in->nodes, in->descriptor, &origin, &direction);                        \
        for (u32 word = 0; word < 10; ++word) {                                                              \
            out[word] = words[word];                                                                         \
        }                                                                                                    \
        for (u32 axis = 0; axis < 3; ++axis) {                                                               \
            reinterpret_cast<float*>(out)[10 + axis] = origin[axis];                                         \
            reinterpret_cast<float*>(out)[13 + axis] = direction[axis];                                      \
        }                                                                                                    \
    }

WIDE(bvh8, __builtin_amdgcn_image_bvh8_intersect_ray, nodes.x)
WIDE(dual, __builtin_amdgcn_image_bvh_dual_intersect_ray, nodes)

KERNEL
impatient(const Operands* in, u32x4* out) {
    u32x4 words;
    asm volatile("image_bvh64_intersect_ray %0, [%1, %2, %3, %4, %5], %6\n s_wait_loadcnt 0"
                 : "=&v"(words)
                 : "v"(in->pointer), "v"(in->extent), "v"(f32x3(in->origin.xyz)),
                   "v"(f32x3(in->direction.xyz)), "v"(f32x3(in->inverse.xyz)), "s"(in->descriptor));
    *out = words;
}
#endif
