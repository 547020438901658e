// The layout's points, in two or three dimensions. See src/device/forces.rs for what each table means.
#pragma once
#include "common.cuh"

#define FOR_AXES(axis) _Pragma("unroll") for (int axis = 0; axis < D; axis++)

// Defines NAME_2d and NAME_3d, which call NAME<D> with their one argument.
#define KERNELS_BY_DIMENSION(name, Arguments, threads)                                                    \
    KERNEL __launch_bounds__(threads) name##_2d(const __grid_constant__ Arguments it) { name<2>(it); } \
    KERNEL __launch_bounds__(threads) name##_3d(const __grid_constant__ Arguments it) { name<3>(it); }

template <int D> struct alignas(D == 2 ? 8 : 16) Vector {
    float at[D == 2 ? 2 : 4];

    INLINE float& operator[](int axis) { return at[axis]; }
    INLINE float operator[](int axis) const { return at[axis]; }

    INLINE Vector operator-(Vector other) const {
        FOR_AXES(axis) other[axis] = at[axis] - other[axis];
        return other;
    }

    INLINE void add(float factor, Vector other) { FOR_AXES(axis) at[axis] = fmaf(factor, other[axis], at[axis]); }

    // start + |this|^2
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

// A number under `count` for each `index`, the same as in src/device/draws.rs.
INLINE u32 draw(u32 key, u32 index, u32 count) {
    auto scramble = [](u32 bits) {
        bits = (bits ^ bits >> 16) * 0x85ebca6b;
        bits = (bits ^ bits >> 13) * 0xc2b2ae35;
        return bits ^ bits >> 16;
    };
    return __umulhi(scramble(scramble(index) ^ key), count);
}

struct Batch {
    static constexpr u32 RUN = 16;
    u32 key, index, count;

    INLINE bool holds(u32 point) const { return count == 1 || draw(key, point / RUN, count) == index; }
};

struct Points {
    // `gains` may be null.
    float *positions, *velocities, *pull, *stiffness, *push, *drift, *gains;
    i64* normalizer;
    float normalizer_unit, tail;
    u32 count;
    Batch batch;
};

struct Packet {
    u32 targets[8];
    unsigned short weights[8];
};

struct alignas(8) Tie {
    u32 center;
    float weight;
};

// The points with their ties, and a table with a row for each center.
struct Tied {
    Points points;
    const Tie* ties;
    const float* centers;
    u32 width;
    float factor;
};

// Adds to `push` the repulsion of a point that lies `offset` away, if it is `counted`, and returns their q.
template <int D> INLINE float push_from(const Points& points, Vector<D> offset, bool counted, Vector<D>& push) {
    const float u = __fdividef(points.tail, offset.square(points.tail));
    const float q = !counted ? 0 : points.tail == 1 ? u : __powf(u, points.tail);
    push.add(q * u, offset);
    return q;
}

// Adds each thread's share of Z. Integer sums do not depend on the order of the blocks.
INLINE void add_to_normalizer(const Points& points, float share) {
    i64 sum = block_sum(__float2ll_rn(share * points.normalizer_unit));
    if (threadIdx.x == 0) atomicAdd(reinterpret_cast<u64*>(points.normalizer), u64(sum));
}
