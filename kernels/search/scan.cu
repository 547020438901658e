// Finds the k nearest of a list's candidates for the queries that are routed to it, on tensor cores.
//
// A block takes up to 128 queries and one list. Each warp holds 16 of the queries in registers, as half-precision
// residuals from the list's center, and the block stages 64 candidates at a time in shared memory. A warp tests its
// products against each query's gate, queues the survivors by query, and merges a queue into the query's k best
// when it would overflow and at the end. See src/device/search.rs for why the result is that of a plain search.
#include <cuda_fp16.h>

#include "keys.cuh"

namespace scanning {

constexpr u32 THREADS = 256;
constexpr u32 WARP_QUERIES = 16;
constexpr u32 QUERIES = 128;
constexpr u32 CANDIDATES = 64;
// Coordinates are taken in steps of 32, eight to each lane of a quad, and four steps are held at once.
constexpr u32 STEP = 32;
constexpr u32 STEPS = 4;
constexpr float LARGEST_HALF = 65504;

// A candidate that has passed a gate waits with its |x|^2 - 2 q.x and its place in the list.
struct alignas(8) Entry {
    float partial;
    u32 place;
};

struct Shared {
    // The padding puts the two rows that a quarter warp reads into different banks.
    uint4 tile[CANDIDATES][4 * STEPS + 4];
    float norms[CANDIDATES];
    Entry queues[QUERIES][WARP + 1];
};

// Each lane of a quad holds this for both of the quad's queries.
struct Query {
    u32 index;
    u32 queued;
    // This is |q|^2.
    float norm;
    // This is the k-th d^2 so far.
    float limit;
    // A candidate whose |x|^2 - 2 q.x exceeds this cannot be within the limit.
    float gate;
};

// Returns the most by which the products can miss d^2. A candidate at that distance is at most |q| + d from the center.
INLINE float error_bound(const ScanArguments& scan, float norm, float square) {
    float reach = sqrtf(norm) + sqrtf(fmaxf(square, 0));
    return (0x1.1p-10f + scan.width * 0x1p-23f) * (norm + reach * reach) + scan.width * 0x1p-35f;
}

INLINE void set_gate(const ScanArguments& scan, Query& query) {
    query.gate =
        query.index == MISSING ? -INFINITY : query.limit + error_bound(scan, query.norm, query.limit) - query.norm;
}

// An empty key's NaN becomes a limit beyond every distance.
INLINE float limit_of(u64 key) { return fminf(key_square(key), 1e36f); }

INLINE u32 pack(float low, float high) {
    __half2 pair = __floats2half2_rn(low, high);
    return *reinterpret_cast<u32*>(&pair);
}

// Returns this lane's eight residuals of one step of a row, and adds their squares to `norm`.
INLINE uint4 load_step(const float* row, const float* center, u32 first, u32 width, float& norm) {
    u32 pairs[4] = {};
#pragma unroll
    for (u32 half = 0; half < 2; half++) {
        u32 at = first + half * STEP / 2 + 4 * (lane() % 4);
        bool present = at < width;
        float4 value = present ? __ldg(reinterpret_cast<const float4*>(row + at)) : float4{};
        float4 origin = present && center ? __ldg(reinterpret_cast<const float4*>(center + at)) : float4{};
        float x = value.x - origin.x;
        float y = value.y - origin.y;
        float z = value.z - origin.z;
        float w = value.w - origin.w;
        norm = fmaf(x, x, fmaf(y, y, fmaf(z, z, fmaf(w, w, norm))));
        pairs[2 * half] = pack(x, y);
        pairs[2 * half + 1] = pack(z, w);
    }
    return {pairs[0], pairs[1], pairs[2], pairs[3]};
}

// Sums a row's norm from its quad's parts. It is NaN if half precision may have overflowed, which passes every gate
// and fails every tolerance, so that all the row's distances are recomputed.
INLINE float finish_norm(float part) {
    float norm = lane_sum<4>(part);
    return norm < LARGEST_HALF * LARGEST_HALF ? norm : NAN;
}

// sums += (16 queries x 16 coordinates) (16 coordinates x 8 candidates)
INLINE void multiply(float (&sums)[4], u32 upper0, u32 lower0, u32 upper1, u32 lower1, u32 column0, u32 column1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(upper0), "r"(lower0), "r"(upper1), "r"(lower1), "r"(column0), "r"(column1));
#else
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(upper0), "r"(lower0), "r"(upper1), "r"(lower1), "r"(column0), "r"(column1));
#endif
}

// One block's share of the work is ranges of `visitors` and `members`, or of the rows themselves.
struct Task {
    u32 first_visitor;
    u32 end_visitor;
    u32 first_place;
    u32 end_place;
    const float* center;
};

// Narrows a task to this block's share of its candidates.
INLINE Task take_share(const ScanArguments& scan, u32 first_visitor, u32 visitor_end, u32 first, u32 end,
                       const float* center) {
    const u64 start = min(first + u64(scan.first_share + blockIdx.y) * scan.share_rows, u64(end));
    return {first_visitor, visitor_end, u32(start), u32(min(start + scan.share_rows, u64(end))), center};
}

INLINE Task find_task(const ScanArguments& scan) {
    const u32 tile = scan.first_tile + blockIdx.x;
    if (!scan.centers) return take_share(scan, tile * QUERIES, scan.query_count, 0, scan.candidate_count, nullptr);
    if (tile >= scan.tile_offsets[scan.lists]) return {};
    // A binary search finds the list that this tile of queries belongs to.
    u32 list = 0;
    for (u32 end = scan.lists; end - list > 1;) {
        u32 middle = (list + end) / 2;
        if (scan.tile_offsets[middle] <= tile)
            list = middle;
        else
            end = middle;
    }
    u32 first_visitor = scan.visitor_offsets[list] + (tile - scan.tile_offsets[list]) * QUERIES;
    return take_share(scan, first_visitor, scan.visitor_offsets[list + 1], scan.list_offsets[list],
                      scan.list_offsets[list + 1], scan.centers + u64(list) * scan.width);
}

INLINE u32 candidate_at(const ScanArguments& scan, const Task& task, u32 place) {
    return place >= task.end_place ? MISSING : scan.members ? __ldg(scan.members + place) : place;
}

INLINE u64 survivor_key(const ScanArguments& scan, const Task& task, u32 query, float norm, Entry entry) {
    u32 row = candidate_at(scan, task, entry.place);
    if (row == MISSING || (scan.first_query != MISSING && scan.first_query + query == scan.first_candidate + row))
        return NO_KEY;
    float square = entry.partial + norm;
    if (!(error_bound(scan, norm, square) < scan.tolerance * square)) {
        square = squared_distance(scan.queries + u64(query) * scan.width, scan.candidates + u64(row) * scan.width,
                                  scan.width);
    }
    return make_key(square, scan.first_candidate + row);
}

// Merges the queues of the queries that are `due`. Lanes 0 and 1 of each quad speak for its two queries.
// A warp never waits while it holds a lock, so none can block another for good.
INLINE void flush(const ScanArguments& scan, const Task& task, Shared& shared, Query (&pair)[2], bool upper_due,
                  bool lower_due) {
    Query own = lane() % 4 == 0 ? pair[0] : pair[1];
    bool due = lane() % 4 < 2 && (lane() % 4 == 0 ? upper_due : lower_due) && own.index != MISSING;
    __syncwarp();
    while (__any_sync(ALL_LANES, due)) {
        bool held = due && (!scan.locks || atomicCAS(scan.locks + own.index, 0, 1) == 0);
        if (scan.locks) __threadfence();
        __syncwarp();
        for (u32 speakers = __ballot_sync(ALL_LANES, held); speakers; speakers &= speakers - 1) {
            u32 speaker = __ffs(speakers) - 1;
            u32 row = threadIdx.x / WARP * WARP_QUERIES + speaker / 4 + 8 * (speaker % 4);
            u32 query = __shfl_sync(ALL_LANES, own.index, speaker);
            u32 queued = __shfl_sync(ALL_LANES, own.queued, speaker);
            float norm = __shfl_sync(ALL_LANES, own.norm, speaker);
            u64 key = lane() < queued ? survivor_key(scan, task, query, norm, shared.queues[row][lane()]) : NO_KEY;
            u64 last = merge_keys(scan.keys + u64(query) * scan.key_stride, scan.k, key);
            if (lane() == speaker) own.limit = limit_of(last);
        }
        if (scan.locks) __threadfence();
        __syncwarp();
        if (held && scan.locks) atomicExch(scan.locks + own.index, 0);
        due &= !held;
    }
#pragma unroll
    for (u32 half = 0; half < 2; half++) {
        pair[half].limit = __shfl_sync(ALL_LANES, own.limit, half, 4);
        if (half == 0 ? upper_due : lower_due) pair[half].queued = 0;
        set_gate(scan, pair[half]);
    }
}

// Queues the survivors among 32 candidates, which are the four `sums` from `FIRST` on.
template <u32 FIRST>
INLINE void sift(const ScanArguments& scan, const Task& task, Shared& shared, Query (&pair)[2], float (&sums)[8][4],
                 u32 first_place) {
    u32 column = 2 * (lane() % 4);
    u32 passed = 0;
#pragma unroll
    for (u32 bit = 0; bit < 16; bit++) {
        u32 half = bit / 8;
        u32 group = FIRST + bit % 8 / 2;
        float& partial = sums[group][2 * half + bit % 2];
        partial = fmaf(-2, partial, shared.norms[8 * group + column + bit % 2]);
        if (!(partial > pair[half].gate)) passed |= 1 << bit;
    }
    if (!__any_sync(ALL_LANES, passed)) return;

    // The two queries' counts take a byte each, so that one prefix sum along the quad serves both.
    u32 counts = __popc(passed & 0xff) | __popc(passed >> 8) << 8;
    u32 through = counts;
#pragma unroll
    for (u32 step = 1; step < 4; step *= 2) {
        u32 before = __shfl_up_sync(ALL_LANES, through, step, 4);
        if (lane() % 4 >= step) through += before;
    }
    u32 totals = __shfl_sync(ALL_LANES, through, 3, 4);
    bool upper_full = pair[0].queued + (totals & 0xff) > WARP;
    bool lower_full = pair[1].queued + (totals >> 8) > WARP;
    if (__any_sync(ALL_LANES, upper_full || lower_full)) flush(scan, task, shared, pair, upper_full, lower_full);

#pragma unroll
    for (u32 half = 0; half < 2; half++) {
        Entry* queue = shared.queues[threadIdx.x / WARP * WARP_QUERIES + 8 * half + lane() / 4];
        queue += pair[half].queued + ((through - counts) >> 8 * half & 0xff);
        pair[half].queued += totals >> 8 * half & 0xff;
#pragma unroll
        for (u32 bit = 0; bit < 8; bit++) {
            u32 group = FIRST + bit / 2;
            if (passed >> (8 * half + bit) & 1)
                *queue++ = {sums[group][2 * half + bit % 2], first_place + 8 * group + column + bit % 2};
        }
    }
}

INLINE Query start_query(const ScanArguments& scan, const Task& task, u32 visitor) {
    if (visitor >= task.end_visitor) return {MISSING};
    Query query = {scan.visitors ? scan.visitors[visitor] : visitor};
    // The k-th key only falls, so a value read without the lock is a safe limit.
    query.limit = limit_of(static_cast<volatile u64*>(scan.keys)[u64(query.index) * scan.key_stride + scan.k - 1]);
    return query;
}

// The first row stands in for a missing one, whose results go nowhere.
INLINE const float* row_of(const float* table, u32 row, u32 width) {
    return table + u64(row == MISSING ? 0 : row) * width;
}

// WIDE rows are too long for the registers, so the queries are read again for each tile of candidates.
template <bool WIDE> INLINE void run(const ScanArguments& scan) {
    extern __shared__ uint4 memory[];
    Shared& shared = *reinterpret_cast<Shared*>(memory);
    const Task task = find_task(scan);
    if (task.first_place == task.end_place) return;

    u32 visitor = task.first_visitor + threadIdx.x / WARP * WARP_QUERIES;
    bool busy = visitor < task.end_visitor;
    Query pair[2] = {start_query(scan, task, visitor + lane() / 4), start_query(scan, task, visitor + 8 + lane() / 4)};
    uint4 residuals[2][STEPS];
    float norms[2];
    auto load_queries = [&](u32 first) {
#pragma unroll
        for (u32 half = 0; half < 2; half++) {
            const float* row = row_of(scan.queries, pair[half].index, scan.width);
            if (first == 0) norms[half] = 0;
#pragma unroll
            for (u32 step = 0; step < STEPS; step++)
                residuals[half][step] = load_step(row, task.center, first + step * STEP, scan.width, norms[half]);
            if (first + STEPS * STEP < scan.width) continue;
            pair[half].norm = finish_norm(norms[half]);
            set_gate(scan, pair[half]);
        }
    };
    if (!WIDE) load_queries(0);

    u32 next = candidate_at(scan, task, task.first_place + threadIdx.x / 4);
    for (u32 place = task.first_place; place < task.end_place; place += CANDIDATES) {
        const float* candidate = row_of(scan.candidates, next, scan.width);
        const bool present = next != MISSING;
        next = candidate_at(scan, task, place + CANDIDATES + threadIdx.x / 4);
        float sums[8][4] = {};
        float norm = 0;
        for (u32 first = 0; first < (WIDE ? scan.width : 1); first += STEPS * STEP) {
            uint4 staged[STEPS];
#pragma unroll
            for (u32 step = 0; step < STEPS; step++)
                staged[step] = load_step(candidate, task.center, first + step * STEP, scan.width, norm);
            if (WIDE && busy) load_queries(first);
            float whole = finish_norm(norm);
            __syncthreads();
#pragma unroll
            for (u32 step = 0; step < STEPS; step++) shared.tile[threadIdx.x / 4][4 * step + lane() % 4] = staged[step];
            if (lane() % 4 == 0) shared.norms[threadIdx.x / 4] = present ? whole : INFINITY;
            __syncthreads();
#pragma unroll
            for (u32 step = 0; step < STEPS; step++) {
                if (!busy || first + step * STEP >= scan.width) break;
                const uint4 upper = residuals[0][step];
                const uint4 lower = residuals[1][step];
#pragma unroll
                for (u32 group = 0; group < 8; group++) {
                    const uint4 column = shared.tile[8 * group + lane() / 4][4 * step + lane() % 4];
                    multiply(sums[group], upper.x, lower.x, upper.y, lower.y, column.x, column.y);
                    multiply(sums[group], upper.z, lower.z, upper.w, lower.w, column.z, column.w);
                }
            }
        }
        if (!busy) continue;
        sift<0>(scan, task, shared, pair, sums, place);
        sift<4>(scan, task, shared, pair, sums, place);
    }
    if (busy) flush(scan, task, shared, pair, pair[0].queued > 0, pair[1].queued > 0);
}

static_assert(sizeof(Shared) == 54528, "scan.rs launches with this many bytes");

} // namespace scanning

KERNEL __launch_bounds__(scanning::THREADS, 2) scan_narrow(const __grid_constant__ ScanArguments scan) {
    scanning::run<false>(scan);
}
KERNEL __launch_bounds__(scanning::THREADS, 2) scan_wide(const __grid_constant__ ScanArguments scan) {
    scanning::run<true>(scan);
}
