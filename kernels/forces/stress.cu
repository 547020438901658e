// The stress of metric MDS between the clusters. A warp sums it for a cluster, and a thread takes a point's share.
#include "points.cuh"

KERNEL stress(const __grid_constant__ StressArguments args) {
    constexpr int D = 3;
    u64 cluster = warp_index();
    if (cluster >= args.count) return;
    Vector<D> sum = {};
    float product = 0;
#pragma unroll 4
    for (u32 other = lane(); other < args.count; other += WARP) {
        Vector<D> offset = {};
        FOR_AXES(axis)
            offset[axis] = args.clusters[axis * args.width + cluster] - args.clusters[axis * args.width + other];
        float square = offset.square();
        float ratio = args.clusters[3 * args.width + other] * args.distances[cluster * args.width + other] *
                      rsqrtf(square + 1e-12f);
        sum.add(ratio, offset);
        product = fmaf(ratio, square, product);
    }
    float4 totals = {lane_sum(sum[0]), lane_sum(sum[1]), lane_sum(sum[2]), lane_sum(product)};
    if (lane() == 0) reinterpret_cast<float4*>(args.out)[cluster] = totals;
}

template <int D> INLINE void share_stress(const ShareStressArguments& args) {
    u64 point = thread_index();
    if (point >= args.points.count) return;
    const Vector<D> position = load<D>(args.points.positions, point);
    Vector<D> sum = {};
    for (u32 index = 0; index < args.width; index++) {
        const CenterWeight center_weight = args.center_weights[point * args.width + index];
        const ClusterGradient& cluster = args.clusters[center_weight.center];
        sum.add(center_weight.weight * __expf(-args.falloff * (position - load<D>(cluster.mean, 0)).square()),
                load<D>(cluster.gradient, 0));
    }
    store(args.points.stress_gradient, point, sum);
}

KERNELS_BY_DIMENSION(share_stress, ShareStressArguments, 256)
