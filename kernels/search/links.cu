// Makes the links of a refinement as the functions of the same names in src/device/links.rs do.
#include "keys.cuh"

constexpr u32 HALF_LINKS = LINKS / 2;

// A thread takes a link.
KERNEL link_forward(const __grid_constant__ LinkArguments args) {
    const u64 row = thread_index() / LINKS;
    const u32 slot = thread_index() % LINKS;
    if (row >= args.rows) return;
    const bool is_neighbor = slot > 0 && slot < HALF_LINKS && slot <= args.k;
    args.links[thread_index()] = is_neighbor ? u32(args.keys[row * args.key_stride + slot - 1])
                                 : slot == 0 ? u32(row)
                                             : MISSING;
}

// A thread takes a forward link.
KERNEL link_back(const __grid_constant__ LinkArguments args) {
    const u64 row = thread_index() / HALF_LINKS;
    const u32 slot = thread_index() % HALF_LINKS;
    const u32 target = row < args.rows && slot > 0 ? args.links[row * LINKS + slot] : MISSING;
    if (target == MISSING) return;
    u32* links = args.links + u64(target) * LINKS;
    bool is_mutual = false;
#pragma unroll
    for (u32 at = 0; at < HALF_LINKS / 4; at++) {
        const uint4 four = reinterpret_cast<const uint4*>(links)[at];
        is_mutual |= four.x == row | four.y == row | four.z == row | four.w == row;
    }
    if (!is_mutual) atomicMin(links + HALF_LINKS + slot, u32(row));
}
