// One step of the descent. Threads stride over the points, and each block reports the box around its own.
#include "points.cuh"

// Returns the greatest value in the block, to the threads of its first warp.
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

// Returns a point's new velocity, and updates its gains if it has any. src/device/forces/step.rs has the formulas.
template <int D> INLINE Vector<D> accelerate(const StepArguments& args, u64 point, float repulsion_factor) {
    const PointsArguments& points = args.points;
    const float stiffness = points.stiffness[point];
    const Vector<D> before = load<D>(points.velocities, point);
    Vector<D> gradient = load<D>(points.attraction, point);
    gradient.add(-repulsion_factor, load<D>(points.repulsion, point));
    gradient.add(args.step.stress_weight * stiffness, load<D>(points.stress_gradient, point));
    if (points.gains) {
        Vector<D> gains = load<D>(points.gains, point);
        FOR_AXES(axis) {
            gains[axis] = gradient[axis] * before[axis] < 0 ? gains[axis] + 0.2f : 0.8f * gains[axis] + 0.01f;
            gradient[axis] *= gains[axis];
        }
        store(points.gains, point, gains);
    }
    Vector<D> velocity = {};
    velocity.add(args.step.momentum, before);
    velocity.add(args.step.softening > 0
                     ? -args.step.learning_rate / (stiffness + fmaxf(args.step.softening, repulsion_factor))
                     : -args.step.learning_rate * args.step.exaggeration,
                 gradient);
    const float brake = args.step.limit / fmaxf(sqrtf(velocity.square()), args.step.limit);
    FOR_AXES(axis) velocity[axis] *= brake;
    return velocity;
}

template <int D> INLINE void apply_stretch(const Stretch& stretch, Vector<D>& position) {
    Vector<D> offset = {};
    FOR_AXES(axis) offset[axis] = position[axis] - stretch.center[axis];
    position.add(stretch.rate * fminf(stretch.reach * rsqrtf(offset.square()), 1), offset);
}

template <int D> INLINE void step(const StepArguments& args) {
    const PointsArguments& points = args.points;
    const i64 normalizer = *points.normalizer;
    const float repulsion_factor =
        normalizer > 0 ? points.count / (normalizer / points.normalizer_unit) / args.step.exaggeration : 0;
    Vector<D> low = {};
    Vector<D> high = {};
    FOR_AXES(axis) {
        low[axis] = INFINITY;
        high[axis] = -INFINITY;
    }

    for (u64 point = thread_index(); point < points.count; point += gridDim.x * blockDim.x) {
        Vector<D> position = load<D>(points.positions, point);
        if (in_batch(points.batch, u32(point))) {
            const Vector<D> velocity = accelerate<D>(args, point, repulsion_factor);
            position.add(1, velocity);
            if (args.step.stretch.rate > 0) apply_stretch(args.step.stretch, position);
            store(points.velocities, point, velocity);
            store(points.positions, point, position);
        }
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

KERNELS_BY_DIMENSION(step, StepArguments, 1024)
