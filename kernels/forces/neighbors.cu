// Adds the extra repulsion between neighbours to the usual one. Eight lanes share a point, each taking one edge of a
// packet.
#include "points.cuh"

template <int D> INLINE void neighbors(const NeighborsArguments& args) {
    constexpr u32 LANES = 8;
    const u64 point = thread_index() / LANES;
    const bool exists = point < args.points.count;
    Vector<D> repulsion = {};
    float total = 0;
    if (exists) {
        const Vector<D> position = load<D>(args.points.positions, point);
        for (u64 packet = args.offsets[point]; packet < args.offsets[point + 1]; packet++) {
            const u32 other = args.packets[packet].targets[lane() % LANES];
            total +=
                repel_from(args.points, position - load<D>(args.points.positions, other), other != point, repulsion);
        }
    }
    FOR_AXES(axis) repulsion[axis] = args.weight * lane_sum<LANES>(repulsion[axis]);
    if (exists && lane() % LANES == 0) {
        repulsion.add(1, load<D>(args.points.repulsion, point));
        store(args.points.repulsion, point, repulsion);
    }
    add_to_normalizer(args.points, total * args.weight);
}

KERNELS_BY_DIMENSION(neighbors, NeighborsArguments, 256)
