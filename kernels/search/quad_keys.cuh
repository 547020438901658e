// Bitonic networks over 32 keys that a quad of lanes holds, eight to a lane. So a warp sorts eight sets at once, and
// most comparisons need no shuffle.
#pragma once
#include "keys.cuh"

constexpr u32 LANE_KEYS = 8;
using QuadKeys = u64[LANE_KEYS];

// Compares each key with the one whose number differs by the bits of FLIP. The one with the lower number gets the
// lesser.
template <u32 FLIP> INLINE void compare(QuadKeys& keys) {
    constexpr u32 LANE_FLIP = FLIP / LANE_KEYS;
    QuadKeys others;
#pragma unroll
    for (u32 at = 0; at < LANE_KEYS; at++) {
        others[at] = keys[at ^ FLIP % LANE_KEYS];
        if (LANE_FLIP) others[at] = __shfl_xor_sync(ALL_LANES, others[at], LANE_FLIP);
    }
#pragma unroll
    for (u32 at = 0; at < LANE_KEYS; at++) {
        if (LANE_FLIP) {
            if ((others[at] < keys[at]) == !(lane() & (LANE_FLIP == 1 ? 1 : 2))) keys[at] = others[at];
        } else if (at < (at ^ FLIP) && others[at] < keys[at]) {
            keys[at ^ FLIP % LANE_KEYS] = keys[at];
            keys[at] = others[at];
        }
    }
}

// Sorts each run of SIZE keys that rise and then fall, or fall and then rise.
template <u32 SIZE> INLINE void sort_bitonic_runs(QuadKeys& keys) {
    if constexpr (SIZE > 1) {
        compare<SIZE / 2>(keys);
        sort_bitonic_runs<SIZE / 2>(keys);
    }
}

template <u32 SIZE> INLINE void sort_runs(QuadKeys& keys) {
    if constexpr (SIZE > 1) {
        sort_runs<SIZE / 2>(keys);
        compare<SIZE - 1>(keys);
        sort_bitonic_runs<SIZE / 2>(keys);
    }
}

// Merges a quad's keys into the `count` sorted ones of `best`, 32 at a time, if it `is_due`. Otherwise it keeps them.
// The count is a multiple of eight. What drops out of one run goes on to the next.
INLINE void merge_quad(u64* best, u32 count, QuadKeys& keys, bool is_due) {
    constexpr u32 RUN = QUAD * LANE_KEYS;
    for (u32 first = 0; first < count; first += RUN) {
        const u32 own = first + lane() % QUAD * LANE_KEYS;
        const bool takes_part = is_due && own < count;
        auto* pairs = reinterpret_cast<ulonglong2*>(best + own);
        QuadKeys kept;
#pragma unroll
        for (u32 at = 0; at < LANE_KEYS; at += 2) {
            const ulonglong2 pair = takes_part ? __ldcg(pairs + at / 2) : ulonglong2{NO_KEY, NO_KEY};
            kept[at] = pair.x;
            kept[at + 1] = pair.y;
        }
        if (first == 0) sort_runs<RUN>(keys);
        QuadKeys reversed;
        bool changes = false;
#pragma unroll
        for (u32 at = 0; at < LANE_KEYS; at++) {
            reversed[at] = __shfl_xor_sync(ALL_LANES, keys[LANE_KEYS - 1 - at], QUAD - 1);
            changes |= reversed[at] < kept[at];
        }
        if (!__any_sync(ALL_LANES, changes)) continue;
        if (first + RUN < count) {
#pragma unroll
            for (u32 at = 0; at < LANE_KEYS; at++) keys[at] = is_due ? max(kept[at], reversed[at]) : keys[at];
            sort_bitonic_runs<RUN>(keys);
        }
#pragma unroll
        for (u32 at = 0; at < LANE_KEYS; at++) kept[at] = min(kept[at], reversed[at]);
        sort_bitonic_runs<RUN>(kept);
#pragma unroll
        for (u32 at = 0; at < LANE_KEYS && takes_part; at += 2) __stcg(pairs + at / 2, {kept[at], kept[at + 1]});
    }
}
