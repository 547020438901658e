// One step of the descent. Threads stride over the points, and each block reports the box around its own.
#include "points.cuh"

struct Step {
    Points points;
    // Eight floats for each block: the low corner, then the high.
    float* boxes;
    float exaggeration, momentum, rate, carry, softening, limit;
};

// The greatest value in the block, in its first warp.
INLINE float block_max(float value) {
    __shared__ float greatest[WARP];
    auto across_lanes = [](float value) {
        for (u32 step = WARP / 2; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, step));
        return value;
    };
    value = across_lanes(value);
    __syncthreads();
    if (lane() == 0) greatest[threadIdx.x / WARP] = value;
    __syncthreads();
    return across_lanes(greatest[lane() % (blockDim.x / WARP)]);
}

template <int D> INLINE void step(const Step& it) {
    const Points& points = it.points;
    const float repulsion = points.count / (float(max(*points.normalizer, 1ll)) / points.normalizer_unit) / it.exaggeration;
    Vector<D> low = {}, high = {};
    FOR_AXES(axis) low[axis] = INFINITY, high[axis] = -INFINITY;

    for (u64 point = thread_index(); point < points.count; point += gridDim.x * blockDim.x) {
        Vector<D> gradient = load<D>(points.pull, point), position = load<D>(points.positions, point), velocity = {};
        const float stiffness = points.stiffness[point];
        gradient.add(-repulsion, load<D>(points.push, point));
        gradient.add(it.carry * stiffness, load<D>(points.drift, point));
        velocity.add(it.momentum, load<D>(points.velocities, point));
        velocity.add(-it.rate / (stiffness + it.softening), gradient);
        const float brake = it.limit / fmaxf(sqrtf(velocity.square()), it.limit);
        FOR_AXES(axis) {
            position[axis] += velocity[axis] *= brake;
            low[axis] = fminf(low[axis], position[axis]);
            high[axis] = isfinite(position[axis]) ? fmaxf(high[axis], position[axis]) : INFINITY;
        }
        store(points.velocities, point, velocity);
        store(points.positions, point, position);
    }
    FOR_AXES(axis) low[axis] = -block_max(-low[axis]), high[axis] = block_max(high[axis]);
    if (threadIdx.x == 0) store(it.boxes + 8 * blockIdx.x, 0, low), store(it.boxes + 8 * blockIdx.x + 4, 0, high);
}

KERNELS_BY_DIMENSION(step, Step, 1024)
