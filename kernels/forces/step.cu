// One step of the descent. A thread takes a point.
#include "points.cuh"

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
    const u64 point = thread_index();
    if (point >= points.count || !in_batch(points.batch, u32(point))) return;
    const i64 normalizer = *points.normalizer;
    const float repulsion_factor =
        normalizer > 0 ? points.count / (normalizer / points.normalizer_unit) / args.step.exaggeration : 0;
    Vector<D> position = load<D>(points.positions, point);
    const Vector<D> velocity = accelerate<D>(args, point, repulsion_factor);
    position.add(1, velocity);
    if (args.step.stretch.rate > 0) apply_stretch(args.step.stretch, position);
    store(points.velocities, point, velocity);
    store(points.positions, point, position);
}

KERNELS_BY_DIMENSION(step, StepArguments, 256)
