// The repulsion as an exact sum over all pairs. A warp takes a point.
#include "points.cuh"

template <int D> INLINE void pairs(const PointsArguments& points) {
    u64 point = warp_index();
    Vector<D> repulsion = {};
    float total = 0;
    if (point < points.count) {
        const Vector<D> position = load<D>(points.positions, point);
#pragma unroll 4
        for (u32 other = lane(); other < points.count; other += WARP) {
            total += repel_from(points, position - load<D>(points.positions, other), other != point, repulsion);
        }
        FOR_AXES(axis) repulsion[axis] = lane_sum(repulsion[axis]);
        if (lane() == 0) store(points.repulsion, point, repulsion);
    }
    add_to_normalizer(points, total);
}

KERNELS_BY_DIMENSION(pairs, PointsArguments, 256)
