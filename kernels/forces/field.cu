// Spreads the points on the grid with cubic B-splines, and reads the field's value and slope back. A thread takes a
// point.
//
// Charges are fixed-point integers, so that atomic sums repeat. A block's points lie close together: it adds those
// within a window around their mean in shared memory, and then each touched node once to the grid.
#include "points.cuh"

// This is what a charge of 1 counts as. A block's 1024 points cannot overflow 32 bits.
constexpr float CHARGE_UNIT = 1 << 20;

// A point touches four nodes along each axis. This holds the first of them, and the spline's weight and slope at each.
// In 2D there is one layer, of weight 1.
template <int D> struct Stencil {
    static constexpr int LAYERS = D == 2 ? 1 : 4;
    int first[3] = {};
    float weights[3][4] = {{}, {}, {1}};
    float slopes[3][4] = {};

    INLINE Stencil(const FieldArguments& field, Vector<D> position) {
        FOR_AXES(axis) {
            const float scaled = (position[axis] - field.origin[axis]) * field.inverse_cell;
            const float node = floorf(scaled);
            const float t = scaled - node;
            const float s = 1 - t;
            first[axis] = int(node) - 1;
            weights[axis][0] = s * s * s * (1 / 6.f);
            weights[axis][1] = 2 / 3.f + t * t * (t / 2 - 1);
            weights[axis][2] = 2 / 3.f + s * s * (s / 2 - 1);
            weights[axis][3] = t * t * t * (1 / 6.f);
            slopes[axis][0] = -s * s / 2;
            slopes[axis][1] = t * (1.5f * t - 2);
            slopes[axis][2] = s * (2 - 1.5f * s);
            slopes[axis][3] = t * t / 2;
        }
    }

    // Calls visit(x, y, z) for each node, counting from the first.
    template <class Visit> INLINE void each(Visit visit) const {
#pragma unroll
        for (int node = 0; node < 16 * LAYERS; node++) visit(node % 4, node / 4 % 4, node / 16);
    }

    INLINE u32 charge(int x, int y, int z) const {
        return __float2uint_rn(weights[0][x] * (weights[1][y] * (weights[2][z] * CHARGE_UNIT)));
    }
};

INLINE u32 node_index(const FieldArguments& field, const int (&first)[3], int x, int y, int z) {
    return ((first[2] + z) * field.nodes[1] + first[1] + y) * field.nodes[0] + first[0] + x;
}

template <int D> INLINE void spread(const FieldArguments& field) {
    constexpr int SIDE = D == 2 ? 104 : 22;
    constexpr int NODES = D == 2 ? SIDE * SIDE : SIDE * SIDE * SIDE;
    __shared__ u32 window[NODES];
    for (int node = threadIdx.x; node < NODES; node += blockDim.x) window[node] = 0;

    const bool present = thread_index() < field.points.count;
    bool inside = true;
    const Stencil<D> stencil(field, load<D>(field.points.positions, present ? thread_index() : field.points.count - 1));
    // The window is centered on the mean of the block's points.
    int corner[3] = {};
    int within[3] = {};
    FOR_AXES(axis) {
        corner[axis] = block_sum(stencil.first[axis]) / int(blockDim.x) + 2 - SIDE / 2;
        within[axis] = stencil.first[axis] - corner[axis];
        inside &= within[axis] >= 0 && within[axis] <= SIDE - 4;
    }
    if (present && inside) {
        u32* first = window + (within[2] * SIDE + within[1]) * SIDE + within[0];
        stencil.each(
            [&](int x, int y, int z) { atomicAdd(first + (z * SIDE + y) * SIDE + x, stencil.charge(x, y, z)); });
    } else if (present) {
        stencil.each([&](int x, int y, int z) {
            atomicAdd(field.charges + node_index(field, stencil.first, x, y, z), u64(stencil.charge(x, y, z)));
        });
    }
    __syncthreads();
    for (int node = threadIdx.x; node < NODES; node += blockDim.x) {
        if (window[node])
            atomicAdd(field.charges + node_index(field, corner, node % SIDE, node / SIDE % SIDE, node / (SIDE * SIDE)),
                      u64(window[node]));
    }
}

// Sets each point's repulsion to minus half the field's slope, and adds the field's value to Z.
template <int D> INLINE void read_back(const FieldArguments& field) {
    float value = 0;
    if (thread_index() < field.points.count) {
        const Stencil<D> stencil(field, load<D>(field.points.positions, thread_index()));
        const auto& weights = stencil.weights;
        const auto& slopes = stencil.slopes;
        // `along` and `by_x` sum one row of four nodes, by the spline and by its slope.
        float along = 0;
        float by_x = 0;
        float slope[3] = {};
        stencil.each([&](int x, int y, int z) {
            float potential = __ldg(field.potentials + node_index(field, stencil.first, x, y, z));
            along = fmaf(potential, weights[0][x], x ? along : 0);
            by_x = fmaf(potential, slopes[0][x], x ? by_x : 0);
            if (x < 3) return;
            value += along * weights[1][y] * weights[2][z];
            slope[0] += by_x * weights[1][y] * weights[2][z];
            slope[1] += along * slopes[1][y] * weights[2][z];
            slope[2] += along * weights[1][y] * slopes[2][z];
        });
        Vector<D> repulsion = {};
        FOR_AXES(axis) repulsion[axis] = -0.5f * field.inverse_cell * slope[axis];
        store(field.points.repulsion, thread_index(), repulsion);
        value -= field.own_term;
    }
    add_to_normalizer(field.points, value);
}

KERNELS_BY_DIMENSION(spread, FieldArguments, 1024)
KERNELS_BY_DIMENSION(read_back, FieldArguments, 256)

// Turns the charges into floats, and leaves zeros for the next iteration.
KERNEL settle_charges(const __grid_constant__ SettleArguments args) {
    if (thread_index() >= args.nodes) return;
    u64 charge = args.charges[thread_index()];
    args.out[thread_index()] = float(charge) * (1 / CHARGE_UNIT);
    if (charge) args.charges[thread_index()] = 0;
}
