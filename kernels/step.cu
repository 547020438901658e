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

// A point's new velocity. Its gains, if there are any, are updated too.
template <int D> INLINE Vector<D> accelerate(const Step& it, u64 point, float repulsion) {
    const Points& points = it.points;
    const float stiffness = points.stiffness[point];
    const Vector<D> before = load<D>(points.velocities, point);
    Vector<D> gradient = load<D>(points.pull, point), velocity = {};
    gradient.add(-repulsion, load<D>(points.push, point));
    gradient.add(it.carry * stiffness, load<D>(points.drift, point));
    if (points.gains) {
        Vector<D> gains = load<D>(points.gains, point);
        FOR_AXES(axis) gradient[axis] *= gains[axis] = gradient[axis] * before[axis] < 0 ? gains[axis] + 0.2f : 0.8f * gains[axis] + 0.01f;
        store(points.gains, point, gains);
    }
    velocity.add(it.momentum, before);
    velocity.add(it.softening > 0 ? -it.rate / (stiffness + fmaxf(it.softening, repulsion)) : -it.rate * it.exaggeration, gradient);
    const float brake = it.limit / fmaxf(sqrtf(velocity.square()), it.limit);
    FOR_AXES(axis) velocity[axis] *= brake;
    return velocity;
}

template <int D> INLINE void step(const Step& it) {
    const Points& points = it.points;
    const i64 normalizer = *points.normalizer;
    const float repulsion = normalizer > 0 ? points.count / (normalizer / points.normalizer_unit) / it.exaggeration : 0;
    Vector<D> low = {}, high = {};
    FOR_AXES(axis) low[axis] = INFINITY, high[axis] = -INFINITY;

    for (u64 point = thread_index(); point < points.count; point += gridDim.x * blockDim.x) {
        Vector<D> position = load<D>(points.positions, point);
        if (points.batch.holds(u32(point))) {
            const Vector<D> velocity = accelerate<D>(it, point, repulsion);
            position.add(1, velocity);
            store(points.velocities, point, velocity);
            store(points.positions, point, position);
        }
        FOR_AXES(axis) {
            low[axis] = fminf(low[axis], position[axis]);
            high[axis] = isfinite(position[axis]) ? fmaxf(high[axis], position[axis]) : INFINITY;
        }
    }
    FOR_AXES(axis) low[axis] = -block_max(-low[axis]), high[axis] = block_max(high[axis]);
    if (threadIdx.x == 0) store(it.boxes + 8 * blockIdx.x, 0, low), store(it.boxes + 8 * blockIdx.x + 4, 0, high);
}

KERNELS_BY_DIMENSION(step, Step, 1024)
