// Computes all distances between the rows of two matrices, from direct differences. A block takes 32 x 32 pairs, four
// to a thread, and stages 32 coordinates of their rows at a time.
#include "../arguments.cuh"

KERNEL distances(const __grid_constant__ DistancesArguments args) {
    constexpr u32 WARPS = 8;
    constexpr u32 EACH = WARP / WARPS;
    __shared__ float left[WARP][WARP + 1];
    __shared__ float right[WARP][WARP + 1];
    u32 first_row = blockIdx.y * WARP;
    u32 first_column = blockIdx.x * WARP;
    u32 warp = threadIdx.x / WARP;
    float sums[EACH] = {};
    for (u32 first = 0; first < args.width; first += WARP) {
        u32 axis = first + lane();
        for (u32 row = warp; row < WARP; row += WARPS) {
            left[row][lane()] = axis < args.width && first_row + row < args.from_rows
                                    ? args.from[u64(first_row + row) * args.width + axis]
                                    : 0;
            right[row][lane()] = axis < args.width && first_column + row < args.to_rows
                                     ? args.to[u64(first_column + row) * args.width + axis]
                                     : 0;
        }
        __syncthreads();
        for (u32 at = 0; at < WARP; at++) {
            for (u32 index = 0; index < EACH; index++) {
                float difference = left[warp * EACH + index][at] - right[lane()][at];
                sums[index] = fmaf(difference, difference, sums[index]);
            }
        }
        __syncthreads();
    }
    for (u32 index = 0; index < EACH; index++) {
        u32 row = first_row + warp * EACH + index;
        u32 column = first_column + lane();
        if (row < args.from_rows && column < args.out_width)
            args.out[u64(row) * args.out_width + column] = column < args.to_rows ? sqrtf(sums[index]) : 0;
    }
}
