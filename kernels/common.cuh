// Types, indices and reductions that all kernels share. Every reduction has a fixed order.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

constexpr u32 WARP = 32;
constexpr u32 QUAD = 4;
constexpr u32 ALL_LANES = 0xffffffff;
constexpr u32 MISSING = 0xffffffff;

INLINE u32 lane() { return threadIdx.x % WARP; }
INLINE u64 thread_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
INLINE u64 warp_index() { return thread_index() / WARP; }

// Returns the sum over each aligned group of LANES lanes, to every lane of the group.
template <u32 LANES = WARP, class T> INLINE T lane_sum(T value) {
#pragma unroll
    for (u32 step = LANES / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

INLINE float lane_max(float value) {
#pragma unroll
    for (u32 step = WARP / 2; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

// Returns the sum over the block, to every thread of it.
template <class T> INLINE T block_sum(T value) {
    __shared__ T sums[WARP];
    value = lane_sum(value);
    __syncthreads();
    if (lane() == 0) sums[threadIdx.x / WARP] = value;
    __syncthreads();
    return lane_sum(lane() < blockDim.x / WARP ? sums[lane()] : T(0));
}

// Returns |a - b|^2, summed by one thread. The width must be a multiple of four.
INLINE float squared_distance(const float* a, const float* b, u32 width) {
    float4 sums = {};
#pragma unroll 2
    for (u32 at = 0; at < width; at += 4) {
        const float4 p = __ldg(reinterpret_cast<const float4*>(a + at));
        const float4 q = __ldg(reinterpret_cast<const float4*>(b + at));
        sums.x = fmaf(p.x - q.x, p.x - q.x, sums.x);
        sums.y = fmaf(p.y - q.y, p.y - q.y, sums.y);
        sums.z = fmaf(p.z - q.z, p.z - q.z, sums.z);
        sums.w = fmaf(p.w - q.w, p.w - q.w, sums.w);
    }
    return (sums.x + sums.y) + (sums.z + sums.w);
}

// Returns |a - b|^2 to each of a group of LANES lanes, which sum it together. All of a warp's lanes must call this.
template <u32 LANES, u32 AT_ONCE> INLINE float shared_squared_distance(const float* a, const float* b, u32 width) {
    float sum = 0;
#pragma unroll AT_ONCE
    for (u32 at = 4 * (lane() % LANES); at < width; at += 4 * LANES) {
        const float4 p = __ldg(reinterpret_cast<const float4*>(a + at));
        const float4 q = __ldcg(reinterpret_cast<const float4*>(b + at));
        sum = fmaf(p.x - q.x, p.x - q.x, fmaf(p.y - q.y, p.y - q.y, sum));
        sum = fmaf(p.z - q.z, p.z - q.z, fmaf(p.w - q.w, p.w - q.w, sum));
    }
    return lane_sum<LANES>(sum);
}
