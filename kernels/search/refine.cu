// Compares each query with its neighbours' neighbours. A block takes a query.
//
// It gathers the distinct candidates through a hash set, screens them by their scalar codes, measures the rest, and has
// one warp merge them into the query's k best. Eight lanes take a candidate. The order in which candidates are gathered
// varies, and cannot change the result.
#include "keys.cuh"

namespace refining {

constexpr u32 THREADS = 256;
constexpr u32 SLOT_BITS = 12;
constexpr u32 SLOTS = 1 << SLOT_BITS;
constexpr u32 LANES = 8;

struct Shared {
    // Each table is done with before the one that shares its memory is filled.
    union {
        u32 seen[SLOTS];
        u32 screened[LINKS * LINKS];
    };
    union {
        u32 gathered[LINKS * LINKS];
        float squares[LINKS * LINKS];
    };
    u32 gathered_count;
    u32 screened_count;
};

// Adds an id to the hash set, and returns whether it is new.
INLINE bool is_new(Shared& shared, u32 id) {
    for (u32 slot = id * 0x9e3779b1 >> (32 - SLOT_BITS);; slot = (slot + 1) % SLOTS) {
        const u32 found = atomicCAS(shared.seen + slot, MISSING, id);
        if (found == MISSING || found == id) return found == MISSING;
    }
}

// Lists the candidates that are two hops from the query, and in no list that it has searched.
INLINE void gather(const RefineArguments& args, u64 query, Shared& shared) {
    constexpr u32 SHARE = LINKS * LINKS / THREADS;
    u32 ids[SHARE];
#pragma unroll
    for (u32 turn = 0; turn < SHARE; turn++) {
        const u32 hop = turn * THREADS + threadIdx.x;
        const u32 start = __ldg(args.starts + query * LINKS + hop / LINKS);
        ids[turn] = start == MISSING ? MISSING : __ldg(args.links + u64(start) * LINKS + hop % LINKS);
    }
    u32 lists[SHARE];
#pragma unroll
    for (u32 turn = 0; turn < SHARE; turn++) {
        const bool wanted = ids[turn] - args.first_candidate < args.candidate_count && is_new(shared, ids[turn]);
        lists[turn] = wanted ? __ldg(args.assignment + ids[turn]) : MISSING;
    }
    for (u32 rank = 0; rank < args.nprobe; rank++) {
        const u32 searched = u32(__ldg(args.probes + query * args.probe_stride + rank));
#pragma unroll
        for (u32 turn = 0; turn < SHARE; turn++) lists[turn] = lists[turn] == searched ? MISSING : lists[turn];
    }
#pragma unroll
    for (u32 turn = 0; turn < SHARE; turn++) {
        if (lists[turn] != MISSING)
            shared.gathered[atomicAdd(&shared.gathered_count, 1)] = ids[turn] - args.first_candidate;
    }
}

// Returns whether two rows must be farther apart than `distance`, as CodeScale::is_beyond does.
INLINE bool is_beyond(const RefineArguments& args, u32 own, u32 other, float distance) {
    const int4* rows[2] = {reinterpret_cast<const int4*>(args.codes + u64(own) * args.code_words),
                           reinterpret_cast<const int4*>(args.codes + u64(other) * args.code_words)};
    const CodeScale a = *reinterpret_cast<const CodeScale*>(rows[0]);
    const CodeScale b = *reinterpret_cast<const CodeScale*>(rows[1]);
    int product = 0;
#pragma unroll 3
    for (u32 at = 1 + lane() % LANES; 16 * (at - 1) < args.width; at += LANES) {
        const int4 p = __ldg(rows[0] + at);
        const int4 q = __ldg(rows[1] + at);
        product = __dp4a(p.x, q.x, __dp4a(p.y, q.y, __dp4a(p.z, q.z, __dp4a(p.w, q.w, product))));
    }
    const float reach = distance + a.error + b.error;
    return 0.99999f * (a.norm + b.norm) - 2 * a.unit * b.unit * lane_sum<LANES>(product) >
           1.004f * reach * reach + 1e-30f;
}

// In the next two, lanes that have no candidate still take part in their warp's shuffles.
INLINE void screen(const RefineArguments& args, u32 own, u64 last, Shared& shared) {
    const float limit = sqrtf(key_square(last));
    for (u32 at = threadIdx.x / LANES; __any_sync(ALL_LANES, at < shared.gathered_count); at += THREADS / LANES) {
        const u32 row = shared.gathered[min(at, shared.gathered_count - 1)];
        if (args.codes && is_beyond(args, own, row, limit)) continue;
        if (at < shared.gathered_count && lane() % LANES == 0)
            shared.screened[atomicAdd(&shared.screened_count, 1)] = row;
    }
}

// A neighbour that an earlier round has found is given a NaN, and so left out.
INLINE void measure(const RefineArguments& args, u64 query, Shared& shared) {
    for (u32 at = threadIdx.x / LANES; __any_sync(ALL_LANES, at < shared.screened_count); at += THREADS / LANES) {
        const u32 row = shared.screened[min(at, shared.screened_count - 1)];
        u32 is_known = 0;
        for (u32 rank = lane() % LANES; rank < args.k; rank += LANES)
            is_known |= u32(args.keys[query * args.key_stride + rank]) == args.first_candidate + row;
        const float square = shared_squared_distance<LANES, 3>(args.queries + query * args.width,
                                                               args.candidates + u64(row) * args.width, args.width);
        is_known = lane_sum<LANES>(is_known);
        if (at < shared.screened_count && lane() % LANES == 0) shared.squares[at] = is_known ? NAN : square;
    }
}

INLINE void merge(const RefineArguments& args, u64 query, u64 last, const Shared& shared) {
    for (u32 at = lane(); at - lane() < shared.screened_count; at += WARP) {
        const bool counts = at < shared.screened_count && !isnan(shared.squares[at]);
        const u64 key = counts ? make_key(shared.squares[at], args.first_candidate + shared.screened[at]) : NO_KEY;
        if (__any_sync(ALL_LANES, key < last)) last = merge_keys(args.keys + query * args.key_stride, args.k, key);
        __syncwarp();
    }
}

} // namespace refining

// It mostly waits for memory, so it gains more from many blocks than from many registers.
KERNEL __maxnreg__(40) refine(const __grid_constant__ RefineArguments args) {
    __shared__ refining::Shared shared;
    for (u32 slot = threadIdx.x; slot < refining::SLOTS; slot += blockDim.x) shared.seen[slot] = MISSING;
    if (threadIdx.x == 0) shared.gathered_count = shared.screened_count = 0;
    const u64 query = args.order[blockIdx.x];
    const u64 last = args.keys[query * args.key_stride + args.k - 1];
    const u32 own = args.links[u64(args.starts[query * LINKS]) * LINKS];
    __syncthreads();
    refining::gather(args, query, shared);
    __syncthreads();
    refining::screen(args, own, last, shared);
    __syncthreads();
    refining::measure(args, query, shared);
    __syncthreads();
    if (threadIdx.x < WARP) refining::merge(args, query, last, shared);
}
