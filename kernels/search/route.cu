// Groups (query, list) pairs by list: a counting sort, with one thread for each pair.
// The order within a list varies from run to run, and changes no result.
#include "../arguments.cuh"

// A list's visitors are the queries that probe it. This counts them in `cursors`, or, given `visitors`, places them at
// the cursors.
KERNEL route_visitors(const __grid_constant__ RouteVisitorsArguments args) {
    if (thread_index() >= args.pairs) return;
    u32 pair = u32(thread_index());
    u32 query = pair / args.ranks;
    u32 place =
        atomicAdd(args.cursors + u32(args.probes[u64(query) * args.stride + args.first_rank + pair % args.ranks]), 1);
    if (args.visitors) args.visitors[place] = query;
}

// Turns the counts into offsets, of visitors and of tiles of them. It runs as one block, in which each thread sums a
// run of lists.
KERNEL route_offsets(const __grid_constant__ RouteOffsetsArguments args) {
    __shared__ uint2 totals[256];
    u32 run = args.lists / blockDim.x + 1;
    u32 first = threadIdx.x * run;
    u32 end = min(first + run, args.lists + 1);
    auto count = [&](u32 list) { return list < args.lists ? args.cursors[list] : 0; };
    uint2 sum = {};
    for (u32 list = first; list < end; list++)
        sum = {sum.x + count(list), sum.y + (count(list) + args.tile - 1) / args.tile};
    totals[threadIdx.x] = sum;
    __syncthreads();

    sum = {};
    for (u32 thread = 0; thread < threadIdx.x; thread++) sum = {sum.x + totals[thread].x, sum.y + totals[thread].y};
    for (u32 list = first; list < end; list++) {
        u32 visitors = count(list);
        args.cursors[list] = args.visitor_offsets[list] = sum.x;
        args.tile_offsets[list] = sum.y;
        sum = {sum.x + visitors, sum.y + (visitors + args.tile - 1) / args.tile};
    }
}
