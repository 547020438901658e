// Compares each query with its neighbours' neighbours. A block takes a query.
//
// It gathers the distinct candidates through a hash set, measures them with eight lanes each, and has one warp merge
// them into the query's k best. The order in which they are gathered varies, and cannot change that result.
#include "keys.cuh"

namespace refining {

constexpr u32 THREADS = 256;
constexpr u32 LINKS = 48;
constexpr u32 SLOT_BITS = 12;
constexpr u32 SLOTS = 1 << SLOT_BITS;
constexpr u32 LANES = 8;

struct Shared {
    // The hash set is done with before the first distance is known.
    union {
        u32 seen[SLOTS];
        float squares[LINKS * LINKS];
    };
    u32 rows[LINKS * LINKS];
    u32 count;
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
        if (lists[turn] != MISSING) shared.rows[atomicAdd(&shared.count, 1)] = ids[turn] - args.first_candidate;
    }
}

INLINE void measure(const RefineArguments& args, u64 query, Shared& shared) {
    const float4* own = reinterpret_cast<const float4*>(args.queries + query * args.width);
    for (u32 first = 0; first < shared.count; first += THREADS / LANES) {
        // Lanes that have no candidate still take part in the warp's shuffles.
        const u32 at = first + threadIdx.x / LANES;
        const bool present = at < shared.count;
        const float4* other =
            reinterpret_cast<const float4*>(args.candidates + u64(present ? shared.rows[at] : 0) * args.width);
        float sum = 0;
#pragma unroll 4
        for (u32 part = threadIdx.x % LANES; part < (present ? args.width / 4 : 0); part += LANES) {
            const float4 p = __ldg(own + part);
            const float4 q = __ldcg(other + part);
            sum = fmaf(p.x - q.x, p.x - q.x, fmaf(p.y - q.y, p.y - q.y, sum));
            sum = fmaf(p.z - q.z, p.z - q.z, fmaf(p.w - q.w, p.w - q.w, sum));
        }
        sum = lane_sum<LANES>(sum);
        if (present && threadIdx.x % LANES == 0) shared.squares[at] = sum;
    }
}

// A neighbour that an earlier round has found gets the same key again, which a binary search detects.
INLINE bool is_known(volatile u64* best, u32 k, u64 key) {
    u32 first = 0;
    for (u32 end = k; end - first > 1;) {
        const u32 middle = (first + end) / 2;
        if (best[middle] <= key)
            first = middle;
        else
            end = middle;
    }
    return best[first] == key;
}

INLINE void merge(const RefineArguments& args, u64 query, const Shared& shared) {
    volatile u64* best = args.keys + query * args.key_stride;
    u64 last = best[args.k - 1];
    for (u32 first = 0; first < shared.count; first += WARP) {
        const u32 at = first + lane();
        u64 key = at < shared.count ? make_key(shared.squares[at], args.first_candidate + shared.rows[at]) : NO_KEY;
        if (key >= last || is_known(best, args.k, key)) key = NO_KEY;
        __syncwarp();
        if (__any_sync(ALL_LANES, key != NO_KEY)) last = merge_keys(best, args.k, key);
        __syncwarp();
    }
}

} // namespace refining

KERNEL __launch_bounds__(refining::THREADS) refine(const __grid_constant__ RefineArguments args) {
    __shared__ refining::Shared shared;
    for (u32 slot = threadIdx.x; slot < refining::SLOTS; slot += blockDim.x) shared.seen[slot] = MISSING;
    if (threadIdx.x == 0) shared.count = 0;
    const u64 query = args.order[blockIdx.x];
    __syncthreads();
    refining::gather(args, query, shared);
    __syncthreads();
    refining::measure(args, query, shared);
    __syncthreads();
    if (threadIdx.x < WARP) refining::merge(args, query, shared);
}
