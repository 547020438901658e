// The repulsion from chosen points only: a fresh random sample, drawn here, or a point's neighbours. Eight lanes share a point.
#include "points.cuh"

struct Sampled {
    Points points;
    // Null for a sample, whose pushes replace the point's; the neighbours' are added.
    const u64* offsets;
    const Packet* packets;
    u32 negatives;
    float weight;
};

template <int D> INLINE void sampled(const Sampled& it) {
    constexpr u32 LANES = 8;
    const Points& points = it.points;
    const u32 point = u32(thread_index() / LANES), share = lane() % LANES;
    const bool ours = thread_index() / LANES < points.count && points.batch.holds(point);
    Vector<D> push = {};
    float total = 0;
    if (ours) {
        const Vector<D> position = load<D>(points.positions, point);
        if (it.offsets) {
            for (u64 packet = it.offsets[point]; packet < it.offsets[point + 1]; packet++) {
                total += push_from(points, position, point, it.packets[packet].targets[share], push);
            }
        } else {
            const u32 stream = points.batch.stream(point);
#pragma unroll 4
            for (u32 draw = share; draw < it.negatives; draw += LANES) {
                u32 other = __umulhi(scramble(stream + draw), points.count - 1);
                total += push_from(points, position, point, other + (other >= point), push);
            }
        }
    }
    FOR_AXES(axis) push[axis] = it.weight * lane_sum<LANES>(push[axis]);
    if (ours && share == 0) {
        if (it.offsets) push.add(1, load<D>(points.push, point));
        store(points.push, point, push);
    }
    add_to_normalizer(points, total * it.weight * points.batch.count);
}

KERNELS_BY_DIMENSION(sampled, Sampled, 256)
