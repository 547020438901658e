// The attraction along each point's edges. Four lanes share a point, each taking whole packets of eight edges.
// A block takes a long run of consecutive points, whose neighbours then stay in its first-level cache.
// The first blocks each take one hub instead, with all their threads.
#include "points.cuh"

template <int D> struct AttractionSum {
    Vector<D> sum;
    float stiffness;
};

// Sums this thread's part of a point's attraction, which is every `stride`-th packet from `first` to `end`.
template <int D>
INLINE AttractionSum<D> attract_along(const AttractArguments& args, u32 point, u64 first, u64 end, u32 stride) {
    const Vector<D> position = load<D>(args.points.positions, point);
    AttractionSum<D> attraction = {};
    for (u64 packet = first; packet < end; packet += stride) {
        // Edges are read once an iteration, so they should leave the caches before the positions do.
        const uint4* thirds = reinterpret_cast<const uint4*>(args.packets + packet);
        const uint4 low = __ldcs(thirds);
        const uint4 high = __ldcs(thirds + 1);
        const uint4 halves = __ldcs(thirds + 2);
        const u32 targets[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        const u32 weights[4] = {halves.x, halves.y, halves.z, halves.w};
#pragma unroll
        for (u32 edge = 0; edge < 8; edge++) {
            Vector<D> offset = position - load<D>(args.points.positions, targets[edge]);
            // A bfloat16 is the upper half of a float.
            float weight = __uint_as_float(edge % 2 ? weights[edge / 2] & 0xffff0000 : weights[edge / 2] << 16);
            float strength = __fdividef(weight, offset.square(args.points.dof));
            attraction.sum.add(strength, offset);
            attraction.stiffness += strength;
        }
    }
    return attraction;
}

// Adds up the parts of the threads that share a point, by `sum`, and has the `writer` among them store the result.
template <int D, class Sum>
INLINE void finish_attraction(const AttractArguments& args, u32 point, AttractionSum<D> attraction, bool writer,
                              Sum sum) {
    FOR_AXES(axis) attraction.sum[axis] = sum(attraction.sum[axis]) * (args.strength * args.points.dof);
    attraction.stiffness = sum(attraction.stiffness) * (args.strength * args.points.dof);
    if (!writer) return;
    store(args.points.attraction, point, attraction.sum);
    args.points.stiffness[point] = attraction.stiffness;
}

template <int D> INLINE void attract(const AttractArguments& args) {
    constexpr u32 LANES = 4;
    if (blockIdx.x < args.hub_count) {
        u32 hub = args.hubs[blockIdx.x];
        AttractionSum<D> attraction =
            attract_along<D>(args, hub, args.offsets[hub] + threadIdx.x, args.offsets[hub + 1], blockDim.x);
        return finish_attraction(args, hub, attraction, threadIdx.x == 0, [](float part) { return block_sum(part); });
    }
    for (u32 index = threadIdx.x / LANES; index < args.block_points; index += blockDim.x / LANES) {
        // Lanes that have no point to sum still take part in the warp's shuffles, with no edges.
        u32 wanted = (blockIdx.x - args.hub_count) * args.block_points + index;
        u32 point = min(wanted, args.points.count - 1);
        u64 first = args.offsets[point];
        u64 end = args.offsets[point + 1];
        bool ours = point == wanted && end - first <= args.hub_packets && in_batch(args.points.batch, point);
        AttractionSum<D> attraction = attract_along<D>(args, point, first + lane() % LANES, ours ? end : first, LANES);
        finish_attraction(args, point, attraction, ours && lane() % LANES == 0,
                          [](float part) { return lane_sum<LANES>(part); });
    }
}

KERNELS_BY_DIMENSION(attract, AttractArguments, 1024)
