// The attraction along each point's edges. Four lanes share a point, each taking whole packets of eight edges.
// A block takes a long run of consecutive points, whose neighbours then stay in its first-level cache.
// The first blocks each take one hub instead, with all their threads.
#include "points.cuh"

struct Attract {
    Points points;
    const u64* offsets;
    // Three to a packet: eight targets, then eight upper halves of weights.
    const uint4* packets;
    const u32* hubs;
    u32 hub_count, hub_packets, block_points;
    float strength;
};

template <int D> struct Pull {
    Vector<D> sum;
    float stiffness;
};

// This thread's part of a point's pull: every `stride`-th packet from `first` to `end`.
template <int D> INLINE Pull<D> pull_along(const Attract& it, u32 point, u64 first, u64 end, u32 stride) {
    const Vector<D> position = load<D>(it.points.positions, point);
    Pull<D> pull = {};
    for (u64 packet = first; packet < end; packet += stride) {
        // Edges are read once an iteration, so they should leave the caches before the positions do.
        const uint4 low = __ldcs(it.packets + 3 * packet), high = __ldcs(it.packets + 3 * packet + 1), halves = __ldcs(it.packets + 3 * packet + 2);
        const u32 targets[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        const u32 weights[4] = {halves.x, halves.y, halves.z, halves.w};
#pragma unroll
        for (u32 edge = 0; edge < 8; edge++) {
            Vector<D> offset = position - load<D>(it.points.positions, targets[edge]);
            float weight = __uint_as_float(edge % 2 ? weights[edge / 2] & 0xffff0000 : weights[edge / 2] << 16);
            float strength = __fdividef(weight, offset.square(it.points.tail));
            pull.sum.add(strength, offset);
            pull.stiffness += strength;
        }
    }
    return pull;
}

template <int D, class Sum> INLINE void finish_pull(const Attract& it, u32 point, Pull<D> pull, bool writer, Sum sum) {
    FOR_AXES(axis) pull.sum[axis] = sum(pull.sum[axis]) * (it.strength * it.points.tail);
    pull.stiffness = sum(pull.stiffness) * (it.strength * it.points.tail);
    if (!writer) return;
    store(it.points.pull, point, pull.sum);
    it.points.stiffness[point] = pull.stiffness;
}

template <int D> INLINE void attract(const Attract& it) {
    constexpr u32 LANES = 4;
    if (blockIdx.x < it.hub_count) {
        u32 hub = it.hubs[blockIdx.x];
        Pull<D> pull = pull_along<D>(it, hub, it.offsets[hub] + threadIdx.x, it.offsets[hub + 1], blockDim.x);
        return finish_pull(it, hub, pull, threadIdx.x == 0, [](float part) { return block_sum(part); });
    }
    for (u32 index = threadIdx.x / LANES; index < it.block_points; index += blockDim.x / LANES) {
        u32 wanted = (blockIdx.x - it.hub_count) * it.block_points + index, point = min(wanted, it.points.count - 1);
        u64 first = it.offsets[point], end = it.offsets[point + 1];
        bool ours = point == wanted && end - first <= it.hub_packets && it.points.batch.holds(point);
        Pull<D> pull = pull_along<D>(it, point, first + lane() % LANES, ours ? end : first, LANES);
        finish_pull(it, point, pull, ours && lane() % LANES == 0, [](float part) { return lane_sum<LANES>(part); });
    }
}

KERNELS_BY_DIMENSION(attract, Attract, 1024)
