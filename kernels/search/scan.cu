// Finds the k nearest of a list's candidates for the queries that are routed to it, on tensor cores.
//
// A block takes one task after another: a tile of queries, and one list. It narrows the queries into a scratch table of
// its own, from which each thread reads back only what it wrote. The candidates are narrow already, and pass through
// shared memory, one step of one tile at a time, with the next on their way. See src/device/search.rs for why the
// result is that of a plain search.
#include "select.cuh"

namespace scanning {

constexpr u32 WARP_QUERIES = WARP / QUAD * QUAD_QUERIES;
constexpr u32 QUERIES = THREADS / WARP * WARP_QUERIES;

struct Shared {
    alignas(128) Stage stages[STAGES];
    // These come with the first step of a tile.
    float2 biases[STAGES][CANDIDATES / 2];
    u64 barriers[STAGES];
    u32 task;
};

// A task is ranges of `visitors` and `members`, or of the rows themselves.
struct Task {
    u32 first_visitor;
    u32 end_visitor;
    u32 first_place;
    u32 end_place;
    const float* center;
};

INLINE Task find_task(const ScanArguments& scan, u32 number) {
    const u32 tile = scan.first_tile + number % scan.tiles;
    Task task = {tile * QUERIES, scan.query_count, scan.first_place, scan.end_place, nullptr};
    if (scan.centers) {
        const u32 list = find_list(scan.tile_offsets, scan.lists, tile);
        task = {scan.visitor_offsets[list] + (tile - scan.tile_offsets[list]) * QUERIES, scan.visitor_offsets[list + 1],
                max(scan.list_offsets[list], scan.first_place), min(scan.list_offsets[list + 1], scan.end_place),
                scan.centers + u64(list) * scan.width};
    }
    task.first_place =
        u32(min(task.first_place + u64(scan.first_share + number / scan.tiles) * scan.share_rows, u64(task.end_place)));
    task.end_place = task.first_place + min(task.end_place - task.first_place, scan.share_rows);
    return task;
}

INLINE u32 next_stage(u32 stage) { return (stage + 1) % STAGES; }

// Brings the candidates into the stages in turn: each step of the first tile, then each of the second, and so on. What
// lies beyond the task's last candidate is copied too, and has a bias that passes no gate.
struct Feed {
    Arrivals& arrivals;
    // This counts from the first place that has been narrowed.
    u32 place;
    u32 step = 0;
    u32 stage = 0;

    INLINE void advance(const ScanArguments& scan, const Task& task, Shared& shared) {
        const u32 end = task.end_place - scan.first_place;
        if (place < end) {
            const uint4* pieces = reinterpret_cast<const uint4*>(scan.narrow_candidates);
            arrivals.request(shared.stages[stage], stage, pieces + (step * PIECES * scan.narrow_rows + place),
                             scan.narrow_rows);
            if (step == 0 && threadIdx.x < CANDIDATES) {
                float* bias = reinterpret_cast<float*>(shared.biases[stage]) + threadIdx.x;
                if (place + threadIdx.x < end)
                    __pipeline_memcpy_async(bias, scan.biases + place + threadIdx.x, sizeof(float));
                else
                    *bias = -INFINITY;
            }
            if (++step == steps_of(scan.width)) {
                step = 0;
                place += CANDIDATES;
            }
        }
        __pipeline_commit();
        stage = next_stage(stage);
    }
};

// Starts the sums at the candidates' biases, so that they end as closenesses.
INLINE void start_sums(Sums& sums, const float2* biases) {
#pragma unroll
    for (u32 group = 0; group < GROUPS; group++) {
        // Loading twice is cheaper than what the compiler makes of one value in two sums.
#pragma unroll
        for (u32 turn = 0; turn < QUAD_QUERIES; turn++) {
            asm volatile("ld.volatile.shared.v2.f32 {%0,%1}, [%2];"
                         : "=f"(sums[turn][group][0]), "=f"(sums[turn][group][1])
                         : "r"(shared_address(biases + group * QUAD + lane() % QUAD)));
        }
    }
}

// Queues the candidates that pass a query's gate. They are few, so the warp first tests many together.
INLINE void sift(const float (&sums)[GROUPS][2], u32 place, Query& query, Queue& queue) {
    place += 2 * (lane() % QUAD);
#pragma unroll
    for (u32 first = 0; first < GROUPS; first += 2) {
        bool passes[4];
#pragma unroll
        for (u32 at = 0; at < 4; at++) passes[at] = !(sums[first + at / 2][at % 2] < query.gate);
        if (!__any_sync(ALL_LANES, passes[0] | passes[1] | passes[2] | passes[3])) continue;
#pragma unroll
        for (u32 at = 0; at < 4; at++) {
            const u32 group = first + at / 2;
            if (passes[at]) queue[query.queued++] = make_key(sums[group][at % 2], place + 8 * group + at % 2);
        }
    }
}

// Narrows the quad's queries into this thread's `own` part of the scratch table, and sets their gates.
INLINE void start_queries(const ScanArguments& scan, const Task& task, Fragment* own, Query (&queries)[QUAD_QUERIES]) {
    const float* rows[QUAD_QUERIES];
    float limits[QUAD_QUERIES];
    float norms[QUAD_QUERIES];
#pragma unroll
    for (u32 turn = 0; turn < QUAD_QUERIES; turn++) {
        const u32 visitor = task.first_visitor + threadIdx.x / WARP * WARP_QUERIES + turn * WARP / QUAD + lane() / QUAD;
        const u32 index = visitor >= task.end_visitor ? MISSING : scan.visitors ? scan.visitors[visitor] : visitor;
        queries[turn].index = index;
        // The first row stands in for a missing one, whose results go nowhere.
        rows[turn] = scan.queries + u64(index == MISSING ? 0 : index) * scan.width;
        limits[turn] = read_limit(scan, queries[turn]);
    }
    narrow(rows, task.center, scan.width, norms, [&](u32 step, const auto& words) {
        const auto& [upper, lower] = words;
        own[2 * step * THREADS] = {upper[0], lower[0], upper[1], lower[1]};
        own[(2 * step + 1) * THREADS] = {upper[2], lower[2], upper[3], lower[3]};
    });
#pragma unroll
    for (u32 turn = 0; turn < QUAD_QUERIES; turn++) {
        queries[turn].norm = norms[turn];
        set_gate(scan, queries[turn], limits[turn]);
    }
}

INLINE void run(const ScanArguments& scan, const Task& task, Shared& shared, Arrivals& arrivals) {
    Feed feed = {arrivals, task.first_place - scan.first_place};
    for (u32 stage = 1; stage < STAGES; stage++) feed.advance(scan, task, shared);

    const u32 steps = steps_of(scan.width);
    const bool is_busy = task.first_visitor + threadIdx.x / WARP * WARP_QUERIES < task.end_visitor;
    Fragment* own =
        reinterpret_cast<Fragment*>(scan.narrow_queries) + u64(blockIdx.x) * steps * 2 * THREADS + threadIdx.x;
    Query queries[QUAD_QUERIES] = {{MISSING}, {MISSING}};
    Queue queues[QUAD_QUERIES];
    if (is_busy) start_queries(scan, task, own, queries);

    // Where rows have more steps than are held, a later one takes the place of each as soon as that is free.
    Fragment held[HELD_STEPS][2];
    auto fetch = [&](u32 slot, u32 step) {
        held[slot][0] = own[2 * step * THREADS];
        held[slot][1] = own[(2 * step + 1) * THREADS];
    };
    auto await_stage = [&] {
        __pipeline_wait_prior(STAGES - 2);
        __syncthreads();
        arrivals.await(next_stage(feed.stage));
    };
    for (u32 place = task.first_place; place < task.end_place;) {
#pragma unroll
        for (u32 slot = 0; slot < HELD_STEPS; slot++) fetch(slot, min(slot, steps - 1));
        // All warps flush at the same time, since any one that does holds up the others.
        for (bool is_due = false; !is_due;) {
            Sums sums;
            await_stage();
            start_sums(sums, shared.biases[next_stage(feed.stage)]);
            for (u32 first = 0; first < steps; first += HELD_STEPS) {
#pragma unroll
                for (u32 slot = 0; slot < HELD_STEPS; slot++) {
                    const u32 step = first + slot;
                    if (step >= steps) break;
                    if (step > 0) await_stage();
                    multiply(sums, held[slot], shared.stages[next_stage(feed.stage)],
                             is_busy ? task.end_place - place : 0, [&] { feed.advance(scan, task, shared); });
                    if (steps > HELD_STEPS) fetch(slot, step + HELD_STEPS < steps ? step + HELD_STEPS : slot);
                }
            }
#pragma unroll
            for (u32 turn = 0; turn < QUAD_QUERIES; turn++) {
                if (is_busy) sift(sums[turn], place, queries[turn], queues[turn]);
                is_due |= queries[turn].queued > LONG_QUEUE;
            }
            place += CANDIDATES;
            is_due = place >= task.end_place || __syncthreads_or(is_due);
        }
        flush(scan, task.end_place, queries, queues);
#pragma unroll
        for (u32 turn = 0; turn < QUAD_QUERIES; turn++)
            if (place < task.end_place) set_gate(scan, queries[turn], read_limit(scan, queries[turn]));
    }
}

} // namespace scanning

KERNEL __launch_bounds__(scanning::THREADS, 2) scan(const __grid_constant__ ScanArguments scan) {
    __shared__ scanning::Shared shared;
    scanning::Arrivals arrivals(shared.barriers);
    while (true) {
        if (threadIdx.x == 0) shared.task = atomicAdd(scan.next_task, 1);
        __syncthreads();
        const u32 number = shared.task;
        __syncthreads();
        if (number >= scan.tiles * scan.shares) return;
        const scanning::Task task = scanning::find_task(scan, number);
        if (task.first_place < task.end_place) scanning::run(scan, task, shared, arrivals);
    }
}
