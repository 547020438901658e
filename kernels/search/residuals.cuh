// Rows as half-precision residuals from a list's center, in the order in which tensor cores take them.
//
// A quad of lanes takes a row. Its coordinates go in steps of 32, and a step has four pieces of 16 bytes. Each lane has
// one word of each piece. Which coordinates those are does not matter, as long as queries and candidates agree.
#pragma once
#include <cuda_fp16.h>

#include "../arguments.cuh"

constexpr u32 STEP = 32;
constexpr u32 PIECES = 4;

INLINE u32 steps_of(u32 width) { return (width + STEP - 1) / STEP; }

INLINE u32 pack_halves(float low, float high) {
    __half2 pair = __floats2half2_rn(low, high);
    return *reinterpret_cast<u32*>(&pair);
}

// Calls write(step, words) with this lane's part of each step of some rows, and sets their residuals' squared norms. A
// null center is the origin.
//
// A norm is NaN if half precision may have overflowed. That passes every gate and fails every tolerance, so that all
// the row's distances are recomputed.
template <u32 ROWS, class Write>
INLINE void narrow(const float* const (&rows)[ROWS], const float* center, u32 width, float (&norms)[ROWS],
                   Write write) {
    constexpr float LARGEST_HALF = 65504;
    constexpr u32 AT_ONCE = 4;
    float parts[ROWS] = {};
    for (u32 first = 0; first < steps_of(width); first += AT_ONCE) {
        // All loads come before the first store, which they could otherwise not pass.
        u32 words[AT_ONCE][ROWS][PIECES];
#pragma unroll
        for (u32 half = 0; half < 2 * AT_ONCE; half++) {
            const u32 at = first * STEP + half * STEP / 2 + 4 * (lane() % QUAD);
            const float4 c = at < width && center ? __ldg(reinterpret_cast<const float4*>(center + at)) : float4{};
#pragma unroll
            for (u32 row = 0; row < ROWS; row++) {
                const float4 x = at < width ? __ldg(reinterpret_cast<const float4*>(rows[row] + at)) : float4{};
                const float4 r = {x.x - c.x, x.y - c.y, x.z - c.z, x.w - c.w};
                parts[row] = fmaf(r.x, r.x, fmaf(r.y, r.y, fmaf(r.z, r.z, fmaf(r.w, r.w, parts[row]))));
                words[half / 2][row][half % 2 * 2] = pack_halves(r.x, r.y);
                words[half / 2][row][half % 2 * 2 + 1] = pack_halves(r.z, r.w);
            }
        }
#pragma unroll
        for (u32 step = 0; step < AT_ONCE; step++) {
            if (first + step < steps_of(width)) write(first + step, words[step]);
        }
    }
#pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        const float norm = lane_sum<QUAD>(parts[row]);
        norms[row] = norm < LARGEST_HALF * LARGEST_HALF ? norm : NAN;
    }
}

// Returns the list that an item belongs to, given where each list's items begin.
INLINE u32 find_list(const u32* offsets, u32 lists, u32 item) {
    u32 list = 0;
    for (u32 end = lists; end - list > 1;) {
        const u32 middle = (list + end) / 2;
        if (__ldg(offsets + middle) <= item)
            list = middle;
        else
            end = middle;
    }
    return list;
}
