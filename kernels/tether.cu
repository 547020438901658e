// The pull of each point's centers, added to that of its neighbours. A thread takes a point.
#include "points.cuh"

// `centers` holds their positions, and `factor` is the strength.
template <int D> INLINE void tether(const Tied& it) {
    const u64 point = thread_index();
    if (point >= it.points.count || !it.points.batch.holds(u32(point))) return;
    const Vector<D> position = load<D>(it.points.positions, point);
    Vector<D> pull = load<D>(it.points.pull, point);
    float stiffness = it.points.stiffness[point];
    for (u32 index = 0; index < it.width; index++) {
        const Tie tie = it.ties[point * it.width + index];
        const Vector<D> offset = position - load<D>(it.centers, tie.center);
        const float tension = it.factor * tie.weight * it.points.tail / offset.square(it.points.tail);
        pull.add(tension, offset);
        stiffness += tension;
    }
    store(it.points.pull, point, pull);
    it.points.stiffness[point] = stiffness;
}

KERNELS_BY_DIMENSION(tether, Tied, 256)
