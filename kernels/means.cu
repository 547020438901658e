// The mean of each list's rows, summed in f64. A block takes one list and `columns` columns, a power of two;
// its threads stride over the members and then add up as a tree.
#include "common.cuh"

KERNEL means(const float* rows, u32 width, const u32* offsets, const u32* members, u32 columns, float* out) {
    __shared__ double sums[256];
    u32 first = offsets[blockIdx.x], end = offsets[blockIdx.x + 1], column = blockIdx.y * columns + threadIdx.x % columns;
    double sum = 0;
    if (column < width) {
#pragma unroll 4
        for (u32 at = first + threadIdx.x / columns; at < end; at += blockDim.x / columns) sum += rows[u64(members[at]) * width + column];
    }
    for (u32 step = blockDim.x / 2; step >= columns; step /= 2) {
        if (threadIdx.x >= step && threadIdx.x < 2 * step) sums[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x < step) sum += sums[threadIdx.x + step];
    }
    if (threadIdx.x < columns && column < width) out[u64(blockIdx.x) * width + column] = float(sum / max(end - first, 1u));
}
