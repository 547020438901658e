// The repulsion as an exact sum over all pairs. A warp takes a point.
#include "points.cuh"

template <int D> INLINE void pairs(const Points& points) {
    u64 point = warp_index();
    Vector<D> push = {};
    float total = 0;
    if (point < points.count) {
        const Vector<D> position = load<D>(points.positions, point);
#pragma unroll 4
        for (u32 other = lane(); other < points.count; other += WARP) {
            total += push_from(points, position - load<D>(points.positions, other), other != point, push);
        }
        FOR_AXES(axis) push[axis] = lane_sum(push[axis]);
        if (lane() == 0) store(points.push, point, push);
    }
    add_to_normalizer(points, total);
}

KERNELS_BY_DIMENSION(pairs, Points, 256)
