// The repulsion from a sample for each point. The positions are first copied into the order of the samples, a thread to
// each. Then eight lanes share a point, and read its sample in one piece from a start that is drawn here.
#include "points.cuh"

template <int D> INLINE void fill_pool(const SampledArguments& args) {
    const u64 place = thread_index();
    if (place < args.pool_rows)
        store(args.pool, place, load<D>(args.points.positions, place * args.sample.stride % args.sample.points));
}

template <int D> INLINE void sampled(const SampledArguments& args) {
    constexpr u32 LANES = 8;
    const u64 point = args.first_point + thread_index() / LANES;
    const bool exists = point < args.points.count;
    Vector<D> repulsion = {};
    float total = 0;
    if (exists) {
        const Vector<D> position = load<D>(args.points.positions, point);
        const u64 start = draw(args.sample.key, u32(point), args.sample.points);
#pragma unroll 4
        for (u32 at = lane() % LANES; at < args.sample.size; at += LANES) {
            const Vector<D> offset = position - load<D>(args.pool, start + at);
            // What lies at the point's very place is taken for the point itself.
            total += repel_from(args.points, offset, offset.square() > 0, repulsion);
        }
    }
    FOR_AXES(axis) repulsion[axis] = args.weight * lane_sum<LANES>(repulsion[axis]);
    if (exists && lane() % LANES == 0) store(args.points.repulsion, point, repulsion);
    add_to_normalizer(args.points, total * args.weight);
}

KERNELS_BY_DIMENSION(fill_pool, SampledArguments, 256)
KERNELS_BY_DIMENSION(sampled, SampledArguments, 256)
