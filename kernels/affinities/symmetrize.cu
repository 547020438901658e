// Joins each directed edge with its reverse: count the one-way edges into each row, scatter them, sort them.
// A warp takes a row, with a lane for each edge. An entry of the result is its column above its value's bits.
#include "../arguments.cuh"

// Returns where `row` stands among the neighbours of each lane's target, or MISSING. The warp reads each target's row
// together.
INLINE u32 find_reverse(const u32* neighbors, u32 k, u32 row, u32 target) {
    u32 found = MISSING;
    if (__all_sync(ALL_LANES, target == MISSING)) return found;
    for (u32 first = 0; first < k; first += WARP) {
#pragma unroll 16
        for (u32 edge = 0; edge < WARP; edge++) {
            u32 other = __shfl_sync(ALL_LANES, target, edge);
            u32 at = first + lane();
            u32 id = other != MISSING && at < k ? __ldg(neighbors + u64(other) * k + at) : MISSING;
            u32 hits = __ballot_sync(ALL_LANES, id == row);
            if (hits && lane() == edge) found = first + __ffs(hits) - 1;
        }
    }
    return found;
}

KERNEL count_reverse_edges(const __grid_constant__ SymmetrizeArguments args) {
    if (warp_index() >= args.rows) return;
    for (u32 first = 0; first < args.k; first += WARP) {
        u32 target = first + lane() < args.k ? args.neighbors[warp_index() * args.k + first + lane()] : MISSING;
        if (find_reverse(args.neighbors, args.k, u32(warp_index()), target) == MISSING && target != MISSING)
            atomicAdd(args.reverse_edges + target, 1);
    }
}

// Writes the entries of the `count` rows from `first_row` on, whose offsets are given. It uses up their
// `reverse_edges`.
KERNEL scatter_edges(const __grid_constant__ SymmetrizeArguments args) {
    if (warp_index() >= args.rows) return;
    u32 row = u32(warp_index());
    auto wanted = [&](u32 id) { return id != MISSING && id - args.first_row < args.count; };
    auto put = [&](i64 at, u32 column, float value) {
        args.entries[at - args.offsets[0]] = u64(column) << 32 | __float_as_uint(value / 2);
    };
    for (u32 first = 0; first < args.k; first += WARP) {
        u32 edge = first + lane();
        u32 target = edge < args.k ? args.neighbors[u64(row) * args.k + edge] : MISSING;
        if (!wanted(row) && !wanted(target)) target = MISSING;
        u32 reverse = find_reverse(args.neighbors, args.k, row, target);
        if (target == MISSING) continue;
        float forward = args.probabilities[u64(row) * args.k + edge];
        if (wanted(row))
            put(args.offsets[row - args.first_row] + edge, target,
                forward + (reverse == MISSING ? 0 : args.probabilities[u64(target) * args.k + reverse]));
        if (wanted(target) && reverse == MISSING)
            put(args.offsets[target - args.first_row + 1] - atomicSub(args.reverse_edges + target, 1), row, forward);
    }
}

// Sorts a row's reverse edges by a bitonic network, one block to a row. Without `hubs` it takes the rows of up to
// `most`.
KERNEL sort_reverse_edges(const __grid_constant__ SymmetrizeArguments args) {
    u32 row = args.hubs ? args.hubs[blockIdx.x] : blockIdx.x;
    u32 count = u32(args.offsets[row + 1] - args.offsets[row]) - args.k;
    if (!args.hubs && count > args.most) return;
    u64* keys = args.entries + (args.offsets[row] - args.offsets[0]) + args.k;
    for (u64 half = 1; half < count; half *= 2) {
        for (u32 step = u32(half); step > 0; step /= 2) {
            for (u32 pair = threadIdx.x;; pair += blockDim.x) {
                u32 low = 2 * pair - (pair & (step - 1));
                u32 high = step == half ? low ^ (2 * step - 1) : low + step;
                if (low >= count) break;
                if (high >= count) continue;
                u64 a = keys[low];
                u64 b = keys[high];
                if (b < a) {
                    keys[low] = b;
                    keys[high] = a;
                }
            }
            __syncthreads();
        }
    }
}
