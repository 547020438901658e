// The repulsion from a sample for each point. The positions are first copied into the order of the samples, a thread to
// each. Then eight lanes share a point, and read its sample in one piece from a start that is drawn here.
#include "points.cuh"

struct Sampled {
    Points points;
    // It goes on into a second round, as far as any sample reaches.
    float* pool;
    u32 key, round, stride, size;
    float weight;
    u32 pool_rows;
    // A launch may do only some of the points. It begins with a whole block's.
    u64 first_point;
};

template <int D> INLINE void fill_pool(const Sampled& it) {
    const u64 place = thread_index();
    if (place < it.pool_rows) store(it.pool, place, load<D>(it.points.positions, place * it.stride % it.round));
}

template <int D> INLINE void sampled(const Sampled& it) {
    constexpr u32 LANES = 8;
    const u64 point = it.first_point + thread_index() / LANES;
    const bool exists = point < it.points.count;
    Vector<D> push = {};
    float total = 0;
    if (exists) {
        const Vector<D> position = load<D>(it.points.positions, point);
        const u64 start = draw(it.key, u32(point), it.round);
#pragma unroll 4
        for (u32 at = lane() % LANES; at < it.size; at += LANES) {
            const Vector<D> offset = position - load<D>(it.pool, start + at);
            // What lies at the point's very place is taken for the point itself.
            total += push_from(it.points, offset, offset.square() > 0, push);
        }
    }
    FOR_AXES(axis) push[axis] = it.weight * lane_sum<LANES>(push[axis]);
    if (exists && lane() % LANES == 0) store(it.points.push, point, push);
    add_to_normalizer(it.points, total * it.weight);
}

KERNELS_BY_DIMENSION(fill_pool, Sampled, 256)
KERNELS_BY_DIMENSION(sampled, Sampled, 256)
