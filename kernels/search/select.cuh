// Keeps the k nearest of the candidates that a scan finds. Each quad of lanes has some queries.
//
// A lane queues the candidates that pass a query's gate. When a queue grows long, and at the end, all of the warp's
// quads merge their queues into their queries' keys at once, so that they share the waits for memory and for locks.
#pragma once
#include "products.cuh"
#include "quad_keys.cuh"

namespace scanning {

// A lane's queue is emptied once it is longer than this. Two rounds of merging then mostly suffice.
constexpr u32 LONG_QUEUE = 13;

// Each lane of a quad holds this for each of the quad's queries.
struct Query {
    u32 index;
    // This is |q|^2.
    float norm;
    // A candidate whose closeness, q.x - |x|^2 / 2, is under this cannot be among the k nearest.
    float gate;
    // How many candidates this lane has queued.
    u32 queued;
};

// An entry is a closeness above a place in the lists.
using Queue = u64[LONG_QUEUE + 2 * GROUPS];

// Returns the most by which the products can miss d^2. That is a share of |q|^2 + |x|^2, and a candidate at that
// distance has an |x|^2 of at most 2 |q|^2 + 2 d^2.
INLINE float error_bound(const ScanArguments& scan, float norm, float square) {
    return (0x1.1p-10f + scan.width * 0x1p-23f) * (3 * norm + 2 * fmaxf(square, 0)) + scan.width * 0x1p-35f;
}

// Returns the k-th d^2 so far. That only falls, so a value that is read without the lock is a safe limit. An empty
// key's NaN becomes a limit beyond every distance.
INLINE float read_limit(const ScanArguments& scan, const Query& query) {
    if (query.index == MISSING) return 0;
    return fminf(key_square(__ldcg(scan.keys + u64(query.index) * scan.key_stride + scan.k - 1)), 1e36f);
}

INLINE void set_gate(const ScanArguments& scan, Query& query, float limit) {
    query.gate = query.index == MISSING ? INFINITY : (query.norm - limit - error_bound(scan, query.norm, limit)) / 2;
}

// Returns a bit for each lane of this quad whose `flag` is set.
INLINE u32 quad_ballot(bool flag) { return __ballot_sync(ALL_LANES, flag) >> lane() / QUAD * QUAD & 0xf; }

// Returns, to each lane that `wants` it, the d^2 from the quad's query to the lane's own `row`, from differences.
__device__ __noinline__ float recompute(const ScanArguments& scan, u32 query, u32 row, bool wants) {
    const float* own = scan.queries + u64(query) * scan.width;
    if (scan.width <= STEP)
        return wants ? squared_distance(own, scan.candidates + u64(row) * scan.width, scan.width) : 0;
    float square = 0;
    for (u32 waiting = quad_ballot(wants); __any_sync(ALL_LANES, waiting); waiting &= waiting - 1) {
        const u32 speaker = __ffs(waiting) - 1;
        const float* other = scan.candidates + u64(__shfl_sync(ALL_LANES, row, speaker, QUAD)) * scan.width;
        const float sum = shared_squared_distance<QUAD, 6>(own, other, waiting ? scan.width : 0);
        if (lane() % QUAD == speaker) square = sum;
    }
    return square;
}

// Makes keys of the entries from `first` on.
INLINE void make_keys(const ScanArguments& scan, u32 end_place, const Query& query, const Queue& queue, u32 first,
                      QuadKeys& keys) {
    u32 doubtful = 0;
#pragma unroll
    for (u32 at = 0; at < LANE_KEYS; at++) keys[at] = first + at < query.queued ? queue[first + at] : NO_KEY;
#pragma unroll
    for (u32 at = 0; at < LANE_KEYS; at++) {
        const u32 place = u32(keys[at]);
        const u32 id = scan.first_candidate + (scan.members && place < end_place ? __ldg(scan.members + place) : place);
        const bool counts = place < end_place && (scan.first_query == MISSING || scan.first_query + query.index != id);
        const float square = fmaf(-2, key_square(keys[at]), query.norm);
        if (counts && !(error_bound(scan, query.norm, square) < scan.tolerance * square)) doubtful |= 1 << at;
        keys[at] = counts ? make_key(square, id) : NO_KEY;
    }
    if (!__any_sync(ALL_LANES, doubtful)) return;
#pragma unroll
    for (u32 at = 0; at < LANE_KEYS; at++) {
        const float square = recompute(scan, query.index, u32(keys[at]) - scan.first_candidate, doubtful >> at & 1);
        if (doubtful >> at & 1) keys[at] = make_key(square, u32(keys[at]));
    }
}

// Merges keys into each query's own. Lane i of a quad takes the lock of its query i. A warp never waits while it holds
// a lock, so none can block another for good.
INLINE void merge(const ScanArguments& scan, const Query (&queries)[QUAD_QUERIES], QuadKeys (&keys)[QUAD_QUERIES],
                  u32 first) {
    u32 due = MISSING;
#pragma unroll
    for (u32 turn = 0; turn < QUAD_QUERIES; turn++) {
        if (quad_ballot(first < queries[turn].queued) && lane() % QUAD == turn) due = queries[turn].index;
    }
    while (__any_sync(ALL_LANES, due != MISSING)) {
        const bool holds = due != MISSING && (!scan.locks || atomicCAS(scan.locks + due, 0, 1) == 0);
        if (scan.locks) __threadfence();
        __syncwarp();
        const u32 held = quad_ballot(holds);
#pragma unroll
        for (u32 turn = 0; turn < QUAD_QUERIES; turn++) {
            u64* best = scan.keys + u64(queries[turn].index) * scan.key_stride;
            if (__any_sync(ALL_LANES, held >> turn & 1))
                merge_quad(best, scan.key_stride, keys[turn], held >> turn & 1);
        }
        if (scan.locks) __threadfence();
        __syncwarp();
        if (holds && scan.locks) atomicExch(scan.locks + due, 0);
        if (holds) due = MISSING;
    }
}

// Empties all queues. Recomputing can take long, so keys are made before any lock is taken.
INLINE void flush(const ScanArguments& scan, u32 end_place, Query (&queries)[QUAD_QUERIES],
                  const Queue (&queues)[QUAD_QUERIES]) {
    u32 longest = 0;
#pragma unroll
    for (u32 turn = 0; turn < QUAD_QUERIES; turn++) {
        if (queries[turn].index == MISSING) queries[turn].queued = 0;
        longest = max(longest, queries[turn].queued);
    }
    for (u32 first = 0; __any_sync(ALL_LANES, first < longest); first += LANE_KEYS) {
        QuadKeys keys[QUAD_QUERIES];
#pragma unroll
        for (u32 turn = 0; turn < QUAD_QUERIES; turn++)
            make_keys(scan, end_place, queries[turn], queues[turn], first, keys[turn]);
        merge(scan, queries, keys, first);
    }
#pragma unroll
    for (u32 turn = 0; turn < QUAD_QUERIES; turn++) queries[turn].queued = 0;
}

} // namespace scanning
