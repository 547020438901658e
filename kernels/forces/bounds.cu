// Finds the box around the points. Threads stride over them, and each block reports the box around its own.
#include "points.cuh"

// Returns the greatest value in the block, to the threads of its first warp.
INLINE float block_max(float value) {
    __shared__ float greatest[WARP];
    value = lane_max(value);
    __syncthreads();
    if (lane() == 0) greatest[threadIdx.x / WARP] = value;
    __syncthreads();
    return lane_max(greatest[lane() % (blockDim.x / WARP)]);
}

template <int D> INLINE void bound(const BoundArguments& args) {
    Vector<D> low = {};
    Vector<D> high = {};
    FOR_AXES(axis) {
        low[axis] = INFINITY;
        high[axis] = -INFINITY;
    }
#pragma unroll 4
    for (u64 point = thread_index(); point < args.count; point += gridDim.x * blockDim.x) {
        const Vector<D> position = load<D>(args.positions, point);
        FOR_AXES(axis) {
            low[axis] = fminf(low[axis], position[axis]);
            // fmaxf ignores NaN, and the host must hear of it.
            high[axis] = isfinite(position[axis]) ? fmaxf(high[axis], position[axis]) : INFINITY;
        }
    }
    FOR_AXES(axis) {
        low[axis] = -block_max(-low[axis]);
        high[axis] = block_max(high[axis]);
    }
    if (threadIdx.x == 0) {
        store(args.boxes[blockIdx.x].low, 0, low);
        store(args.boxes[blockIdx.x].high, 0, high);
    }
}

KERNELS_BY_DIMENSION(bound, BoundArguments, 1024)
