// The two halves of the anchor carry: the clusters' stress, a warp to a cluster, and each point's share of it, a thread to a point.
#include "points.cuh"

KERNEL stress(const float* distances, u32 count, u32 width, const float* clusters, float4* out) {
    constexpr int D = 3;
    u64 cluster = warp_index();
    if (cluster >= count) return;
    Vector<D> sum = {};
    float product = 0;
#pragma unroll 4
    for (u32 other = lane(); other < count; other += WARP) {
        Vector<D> offset = {};
        FOR_AXES(axis) offset[axis] = clusters[axis * width + cluster] - clusters[axis * width + other];
        float square = offset.square();
        float ratio = clusters[3 * width + other] * distances[cluster * width + other] * rsqrtf(square + 1e-12f);
        sum.add(ratio, offset);
        product = fmaf(ratio, square, product);
    }
    float4 totals = {lane_sum(sum[0]), lane_sum(sum[1]), lane_sum(sum[2]), lane_sum(product)};
    if (lane() == 0) out[cluster] = totals;
}

// `centers` has eight floats for each: the mean, then the gradient. `factor` is the falloff.
template <int D> INLINE void drift(const Tied& it) {
    u64 point = thread_index();
    if (point >= it.points.count) return;
    const Vector<D> position = load<D>(it.points.positions, point);
    Vector<D> sum = {};
    for (u32 index = 0; index < it.width; index++) {
        const Tie tie = it.ties[point * it.width + index];
        const float* cluster = it.centers + 8 * u64(tie.center);
        sum.add(tie.weight * __expf(-it.factor * (position - load<D>(cluster, 0)).square()), load<D>(cluster + 4, 0));
    }
    store(it.points.drift, point, sum);
}

KERNELS_BY_DIMENSION(drift, Tied, 256)
