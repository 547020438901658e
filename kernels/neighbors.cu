// The extra repulsion between neighbours, added to the pushes. Eight lanes share a point, each taking one edge of a packet.
#include "points.cuh"

struct Neighbors {
    Points points;
    const u64* offsets;
    const Packet* packets;
    float weight;
};

template <int D> INLINE void neighbors(const Neighbors& it) {
    constexpr u32 LANES = 8;
    const u64 point = thread_index() / LANES;
    const bool exists = point < it.points.count;
    Vector<D> push = {};
    float total = 0;
    if (exists) {
        const Vector<D> position = load<D>(it.points.positions, point);
        for (u64 packet = it.offsets[point]; packet < it.offsets[point + 1]; packet++) {
            const u32 other = it.packets[packet].targets[lane() % LANES];
            total += push_from(it.points, position - load<D>(it.points.positions, other), other != point, push);
        }
    }
    FOR_AXES(axis) push[axis] = it.weight * lane_sum<LANES>(push[axis]);
    if (exists && lane() % LANES == 0) {
        push.add(1, load<D>(it.points.push, point));
        store(it.points.push, point, push);
    }
    add_to_normalizer(it.points, total * it.weight);
}

KERNELS_BY_DIMENSION(neighbors, Neighbors, 256)
