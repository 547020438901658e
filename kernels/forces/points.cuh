// The layout's points, in two or three dimensions. See src/device/forces/points.rs for what each table means.
#pragma once
#include "../arguments.cuh"

#define FOR_AXES(axis) _Pragma("unroll") for (int axis = 0; axis < D; axis++)

// Defines NAME_2d and NAME_3d, which call NAME<D> with their one argument.
#define KERNELS_BY_DIMENSION(name, Arguments, threads)                                                                 \
    KERNEL __launch_bounds__(threads) name##_2d(const __grid_constant__ Arguments args) { name<2>(args); }             \
    KERNEL __launch_bounds__(threads) name##_3d(const __grid_constant__ Arguments args) { name<3>(args); }

template <int D> struct alignas(D == 2 ? 8 : 16) Vector {
    float at[D == 2 ? 2 : 4];

    INLINE float& operator[](int axis) { return at[axis]; }
    INLINE float operator[](int axis) const { return at[axis]; }

    INLINE Vector operator-(Vector other) const {
        FOR_AXES(axis) other[axis] = at[axis] - other[axis];
        return other;
    }

    INLINE void add(float factor, Vector other) {
        FOR_AXES(axis) at[axis] = fmaf(factor, other[axis], at[axis]);
    }

    // Returns start + |this|^2.
    INLINE float square(float start = 0) const {
        FOR_AXES(axis) start = fmaf(at[axis], at[axis], start);
        return start;
    }
};

template <int D> INLINE Vector<D> load(const float* table, u64 point) {
    if constexpr (D == 2) {
        float2 value = reinterpret_cast<const float2*>(table)[point];
        return {{value.x, value.y}};
    } else {
        float4 value = reinterpret_cast<const float4*>(table)[point];
        return {{value.x, value.y, value.z, 0}};
    }
}

template <int D> INLINE void store(float* table, u64 point, Vector<D> value) {
    reinterpret_cast<Vector<D>*>(table)[point] = value;
}

// Returns a random number under `count` for each `index`. It is the same as in src/device/forces/sampling.rs.
INLINE u32 draw(u32 key, u32 index, u32 count) {
    auto scramble = [](u32 bits) {
        bits = (bits ^ bits >> 16) * 0x85ebca6b;
        bits = (bits ^ bits >> 13) * 0xc2b2ae35;
        return bits ^ bits >> 16;
    };
    return __umulhi(scramble(scramble(index) ^ key), count);
}

// Whether a point moves in this mini-batch. Points are dealt out in runs of 16.
INLINE bool in_batch(MiniBatch batch, u32 point) {
    return batch.count == 1 || draw(batch.key, point / 16, batch.count) == batch.index;
}

// Adds to `repulsion` the repulsion of a point that lies `offset` away, if it is `counted`, and returns their q.
template <int D>
INLINE float repel_from(const PointsArguments& points, Vector<D> offset, bool counted, Vector<D>& repulsion) {
    const float u = __fdividef(points.dof, offset.square(points.dof));
    const float q = !counted ? 0 : points.dof == 1 ? u : __powf(u, points.dof);
    repulsion.add(q * u, offset);
    return q;
}

// Adds each thread's share of Z. Integer sums do not depend on the order of the blocks.
INLINE void add_to_normalizer(const PointsArguments& points, float share) {
    i64 sum = block_sum(__float2ll_rn(share * points.normalizer_unit));
    if (threadIdx.x == 0) atomicAdd(reinterpret_cast<u64*>(points.normalizer), u64(sum));
}
