// Adds the attraction of each point's centers to that of its neighbours. A thread takes a point.
#include "points.cuh"

template <int D> INLINE void attract_to_centers(const CentersArguments& args) {
    const u64 point = thread_index();
    if (point >= args.points.count || !in_batch(args.points.batch, u32(point))) return;
    const Vector<D> position = load<D>(args.points.positions, point);
    Vector<D> attraction = load<D>(args.points.attraction, point);
    float stiffness = args.points.stiffness[point];
    for (u32 index = 0; index < args.width; index++) {
        const CenterWeight center_weight = args.center_weights[point * args.width + index];
        const Vector<D> offset = position - load<D>(args.centers, center_weight.center);
        const float tension = args.strength * center_weight.weight * args.points.dof / offset.square(args.points.dof);
        attraction.add(tension, offset);
        stiffness += tension;
    }
    store(args.points.attraction, point, attraction);
    args.points.stiffness[point] = stiffness;
}

KERNELS_BY_DIMENSION(attract_to_centers, CentersArguments, 256)
