// Bitonic networks over one key in each lane of a warp. A key is a distance's bits above an id.
#pragma once
#include "../arguments.cuh"

constexpr u64 NO_KEY = ~0ull;
// How many links each row has in a refinement.
constexpr u32 LINKS = 48;

INLINE u64 make_key(float square, u32 id) { return u64(__float_as_uint(square)) << 32 | id; }
INLINE float key_square(u64 key) { return __uint_as_float(u32(key >> 32)); }

// Compares with the lane `flip` away; the lane with `bit` set keeps the greater.
INLINE u64 exchange(u64 key, u32 flip, u32 bit) {
    u64 other = __shfl_xor_sync(ALL_LANES, key, flip);
    return (other < key) == !(lane() & bit) ? other : key;
}

// Sorts each group of `size` lanes whose keys rise and then fall, or fall and then rise.
INLINE u64 sort_bitonic(u64 key, u32 size = WARP) {
#pragma unroll
    for (u32 step = size / 2; step > 0; step /= 2) key = exchange(key, step, step);
    return key;
}

INLINE u64 sort_lanes(u64 key) {
#pragma unroll
    for (u32 size = 2; size <= WARP; size *= 2) key = sort_bitonic(exchange(key, size - 1, size / 2), size / 2);
    return key;
}

// Merges the lanes' keys into the k sorted ones of `best`, 32 at a time, and returns the new k-th.
INLINE u64 merge_keys(volatile u64* best, u32 k, u64 key) {
    u64 kept = NO_KEY;
    for (u32 first = 0; first < k; first += WARP) {
        kept = first + lane() < k ? u64(best[first + lane()]) : NO_KEY;
        key = first == 0 ? sort_lanes(key) : key;
        u64 reversed = __shfl_xor_sync(ALL_LANES, key, WARP - 1);
        if (!__any_sync(ALL_LANES, reversed < kept)) continue;
        if (first + WARP < k) key = sort_bitonic(max(kept, reversed));
        kept = sort_bitonic(min(kept, reversed));
        if (first + lane() < k) best[first + lane()] = kept;
    }
    return __shfl_sync(ALL_LANES, kept, (k - 1) % WARP);
}
