// Groups (query, list) pairs by list: a counting sort, with one thread for each pair.
// The order within a list varies from run to run, and changes no result.
#include "common.cuh"

// Counts each list's visitors in `cursors`; or, given `visitors`, places them at the cursors.
KERNEL route_visitors(const u64* probes, u32 stride, u32 first_rank, u32 ranks, u64 pairs, u32* cursors, u32* visitors) {
    if (thread_index() >= pairs) return;
    u32 pair = u32(thread_index()), query = pair / ranks;
    u32 place = atomicAdd(cursors + u32(probes[u64(query) * stride + first_rank + pair % ranks]), 1);
    if (visitors) visitors[place] = query;
}

// Turns the counts into offsets, of visitors and of tiles of them. One block; each thread sums a run of lists.
KERNEL route_offsets(u32* cursors, u32 lists, u32 tile, u32* visitor_offsets, u32* tile_offsets) {
    __shared__ uint2 totals[256];
    u32 run = lists / blockDim.x + 1, first = threadIdx.x * run, end = min(first + run, lists + 1);
    auto count = [&](u32 list) { return list < lists ? cursors[list] : 0; };
    uint2 sum = {};
    for (u32 list = first; list < end; list++) sum = {sum.x + count(list), sum.y + (count(list) + tile - 1) / tile};
    totals[threadIdx.x] = sum;
    __syncthreads();

    sum = {};
    for (u32 thread = 0; thread < threadIdx.x; thread++) sum = {sum.x + totals[thread].x, sum.y + totals[thread].y};
    for (u32 list = first; list < end; list++) {
        u32 visitors = count(list);
        cursors[list] = visitor_offsets[list] = sum.x;
        tile_offsets[list] = sum.y;
        sum = {sum.x + visitors, sum.y + (visitors + tile - 1) / tile};
    }
}
