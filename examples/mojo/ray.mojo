# Queries one four-child box node with two rays: one hits two children, and one none. The ray-tracing unit's
# ordered answer must agree with a slab test. With any argument, the descriptor is all zeros.
from max.gpu.host import DeviceContext
from std.memory import bitcast
from std.sys import argv, exit

# Mojo's own vectors have a power of two as their length, but the intrinsic takes three elements.
comptime Vec3 = __mlir_type.`vector<3xf32>`
comptime Words = SIMD[DType.uint32, 4]
comptime Floats = Pointer[Float32, MutAnyOrigin]
comptime EXTENT = Float32(100)
comptime MISS = Float32(1e30)
# Its address within the tree is 0, and the low bits give its type.
comptime BOX_NODE = UInt32(5)


@always_inline
def load3(values: Floats, start: Int) -> Vec3:
    var vector = __mlir_op.`llvm.mlir.poison`[_type=Vec3]()
    comptime for axis in range(3):
        vector = __mlir_op.`llvm.insertelement`[_type=Vec3](
            vector,
            __mlir_op.`pop.cast_to_builtin`[_type=__mlir_type.f32](values[unsafe_offset=start + axis]._mlir_value),
            __mlir_op.`pop.cast_to_builtin`[_type=__mlir_type.i32](Int32(axis)._mlir_value),
        )
    return vector


def query(node: Floats, ray: Floats, children: Pointer[UInt32, MutAnyOrigin], mask: UInt32):
    # The tree's address and size, with the bits that ask for sorted children and mark it as a tree.
    var base = UInt64(Int(node)) >> 8
    var descriptor = Words(UInt32(base & 0xFFFFFFFF), UInt32(base >> 32) | 0x80000000, 1, 0x80000000) & Words(mask)
    var hits = Words(
        mlir_value=__mlir_op.`pop.call_llvm_intrinsic`[
            intrin="llvm.amdgcn.image.bvh.intersect.ray.i32.v3f32".value,
            _type=Words._mlir_type,
            hasSideEffects=True.__mlir_i1__(),
        ](BOX_NODE._mlir_value, EXTENT._mlir_value, load3(ray, 0), load3(ray, 3), load3(ray, 6), descriptor._mlir_value)
    )
    for rank in range(4):
        children[unsafe_offset=rank] = hits[rank]


def child_pointer(child: Int) -> UInt32:
    return UInt32(0x100 + 8 * child)


def slab_test(boxes: List[Float32], child: Int, origin: List[Float32], direction: List[Float32]) -> Float32:
    """Gives the distance at which the ray enters the box. No direction is negative."""
    var near = Float32(0)
    var far = EXTENT
    for axis in range(3):
        near = max(near, (boxes[6 * child + axis] - origin[axis]) / direction[axis])
        far = min(far, (boxes[6 * child + 3 + axis] - origin[axis]) / direction[axis])
    return near if near <= far else MISS


def main() raises:
    var device = DeviceContext()
    var node = device.enqueue_create_buffer[DType.float32](32)
    var ray = device.enqueue_create_buffer[DType.float32](9)
    var children = device.enqueue_create_buffer[DType.uint32](4)
    var boxes: List[Float32] = [5, 0, 0, 6, 2, 2, 1, 5, 0, 2, 6, 1, 2, 0, 0, 3, 2, 2, -4, 0, 0, -3, 2, 2]
    with node.map_to_host() as words:
        for child in range(4):
            words[child] = bitcast[DType.float32](child_pointer(child))
            words[28 + child] = 0
        for at in range(24):
            words[4 + at] = boxes[at]

    var wrong = 0
    for shot in range(2):
        var origin: List[Float32] = [0, 0.5, Float32(0.5 + 20 * Float32(shot))]
        var direction: List[Float32] = [1, 0.125, 0.0625]
        with ray.map_to_host() as words:
            for axis in range(3):
                words[axis] = origin[axis]
                words[3 + axis] = direction[axis]
                words[6 + axis] = 1 / direction[axis]
        var mask = UInt32(0 if len(argv()) > 1 else 0xFFFFFFFF)
        device.enqueue_function[query](node, ray, children, mask, grid_dim=1, block_dim=1)

        var distances = List[Float32]()
        for child in range(4):
            distances.append(slab_test(boxes, child, origin, direction))
        with children.map_to_host() as found:
            for rank in range(4):
                var nearest = 0
                for child in range(4):
                    if distances[child] < distances[nearest]:
                        nearest = child
                var wanted = child_pointer(nearest) if distances[nearest] < MISS else UInt32(0xFFFFFFFF)
                distances[nearest] = MISS
                print("ray", shot, "unit", hex(found[rank]), "slab test", hex(wanted))
                if found[rank] != wanted:
                    wrong += 1
    if wrong > 0:
        exit(1)
