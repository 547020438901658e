// The mean of each list's rows, summed in f64. A block takes one list and `columns` columns, a power of two;
// its threads stride over the members and then add up as a tree.
#include "../arguments.cuh"

KERNEL means(const __grid_constant__ MeansArguments args) {
    __shared__ double sums[256];
    u32 first = args.offsets[blockIdx.x];
    u32 end = args.offsets[blockIdx.x + 1];
    u32 column = blockIdx.y * args.columns + threadIdx.x % args.columns;
    double sum = 0;
    if (column < args.width) {
#pragma unroll 4
        for (u32 at = first + threadIdx.x / args.columns; at < end; at += blockDim.x / args.columns)
            sum += args.rows[u64(args.members[at]) * args.width + column];
    }
    for (u32 step = blockDim.x / 2; step >= args.columns; step /= 2) {
        if (threadIdx.x >= step && threadIdx.x < 2 * step) sums[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x < step) sum += sums[threadIdx.x + step];
    }
    if (threadIdx.x < args.columns && column < args.width)
        args.out[u64(blockIdx.x) * args.width + column] = float(sum / max(end - first, 1u));
}
