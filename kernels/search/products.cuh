// Brings tiles of candidates into shared memory, and multiplies them with queries in registers, on tensor cores.
//
// Hopper's cores read the tile themselves, once for a group of four warps. On other GPUs each warp loads it. Either way
// a warp has 16 queries, and each lane ends with two columns of each group of eight, for both of its quad's queries.
#pragma once
#include <cuda_pipeline.h>

#include "residuals.cuh"

namespace scanning {

constexpr u32 THREADS = 256;
constexpr u32 STAGES = 3;
constexpr u32 QUAD_QUERIES = 2;
constexpr u32 GROUPS = 16;
constexpr u32 CANDIDATES = 8 * GROUPS;

// This is one step of a tile: every candidate's first piece, then every one's second, and so on.
using Stage = uint4[PIECES][CANDIDATES];
using Sums = float[QUAD_QUERIES][GROUPS][2];

// This is a lane's part of 16 coordinates: a word from each of two pieces, for both queries.
struct alignas(16) Fragment {
    u32 upper, lower, next_upper, next_lower;
};

INLINE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

#define GROUP_SUMS(group)                                                                                              \
    "+f"(sums[0][group][0]), "+f"(sums[0][group][1]), "+f"(sums[1][group][0]), "+f"(sums[1][group][1])
#define FRAGMENT(queries) "r"(queries.upper), "r"(queries.lower), "r"(queries.next_upper), "r"(queries.next_lower)

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// A lane holds so many steps of its queries, which is what its registers allow.
constexpr u32 HELD_STEPS = 3;

// The copy engine fills the stages. It tells of each through a barrier, whose phase then flips.
struct Arrivals {
    u32 barriers;
    u32 phases = 0;

    INLINE Arrivals(u64 (&memory)[STAGES]) : barriers(shared_address(memory)) {
        if (threadIdx.x < STAGES)
            asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + 8 * threadIdx.x), "n"(PIECES));
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }

    // Starts to copy a step, whose pieces are `stride` apart, into the stage of this `number`.
    INLINE void request(Stage& stage, u32 number, const uint4* from, u32 stride) {
        // The last four warps ask for a piece each.
        const u32 piece = threadIdx.x / WARP - (THREADS / WARP - PIECES);
        if (piece >= PIECES || lane() > 0) return;
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                     :
                     : "r"(shared_address(stage[piece])), "l"(from + piece * stride), "n"(sizeof(stage[0])),
                       "r"(barriers + 8 * number)
                     : "memory");
    }

    INLINE void await(u32 number) {
        asm volatile(
            "{ .reg .pred done; WAIT: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra WAIT; }" ::"r"(
                barriers + 8 * number),
            "r"(phases >> number & 1)
            : "memory");
        phases ^= 1 << number;
    }
};

// Starts to add the products with the 64 candidates from the group FIRST on, for the two pieces at this address.
template <u32 FIRST> INLINE void multiply_half(Sums& sums, Fragment queries, u32 pieces) {
    // A descriptor has the address, the distance between pieces and that between groups, all in units of 16 bytes.
    const u64 tile = (pieces + 8 * FIRST + (CANDIDATES << 16)) | 8ull << 32;
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,"
        "%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, 1, 1, 1, 0;"
        : GROUP_SUMS(FIRST), GROUP_SUMS(FIRST + 1), GROUP_SUMS(FIRST + 2), GROUP_SUMS(FIRST + 3), GROUP_SUMS(FIRST + 4),
          GROUP_SUMS(FIRST + 5), GROUP_SUMS(FIRST + 6), GROUP_SUMS(FIRST + 7)
        : FRAGMENT(queries), "l"(tile));
}

// Keeps the compiler from moving a use of the sums across this point.
INLINE void pin(Sums& sums) {
#pragma unroll
    for (u32 group = 0; group < GROUPS; group++) asm volatile("" : GROUP_SUMS(group)::"memory");
}

// Adds the products of one step, and does some work `meanwhile`. All four warps take part, even one with no queries.
template <class Work>
INLINE void multiply(Sums& sums, const Fragment (&queries)[2], const Stage& stage, u32, Work meanwhile) {
    const u32 address = __shfl_sync(ALL_LANES, shared_address(stage) % (1 << 18) / 16, 0);
    pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (u32 part = 0; part < 2; part++) {
        multiply_half<0>(sums, queries[part], address + 2 * part * CANDIDATES);
        multiply_half<GROUPS / 2>(sums, queries[part], address + 2 * part * CANDIDATES);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    meanwhile();
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
}

#else

constexpr u32 HELD_STEPS = 2;

// All threads fill the stages. The block's wait for their copies leaves nothing else to wait for.
struct Arrivals {
    INLINE Arrivals(u64 (&)[STAGES]) {}

    INLINE void request(Stage& stage, u32, const uint4* from, u32 stride) {
        const u32 at = threadIdx.x % CANDIDATES;
#pragma unroll
        for (u32 first = 0; first < PIECES; first += THREADS / CANDIDATES) {
            const u32 piece = first + threadIdx.x / CANDIDATES;
            __pipeline_memcpy_async(&stage[piece][at], from + (piece * stride + at), sizeof(uint4));
        }
    }

    INLINE void await(u32) {}
};

INLINE void multiply_group(Sums& sums, u32 group, Fragment queries, u32 piece, u32 next_piece) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
#else
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
#endif
        : GROUP_SUMS(group)
        : FRAGMENT(queries), "r"(piece), "r"(next_piece));
}

// A tile that has few `candidates` is done by half, and a warp with no queries is given none.
template <class Work>
INLINE void multiply(Sums& sums, const Fragment (&queries)[2], const Stage& stage, u32 candidates, Work meanwhile) {
    meanwhile();
    if (candidates == 0) return;
    const u32 address = shared_address(&stage[lane() / 8][lane() % 8]);
#pragma unroll
    for (u32 group = 0; group < GROUPS; group++) {
        if (group == GROUPS / 2 && candidates <= CANDIDATES / 2) break;
        u32 words[PIECES];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address + 8 * group * u32(sizeof(uint4)))
                     : "memory");
        multiply_group(sums, group, queries[0], words[0], words[1]);
        multiply_group(sums, group, queries[1], words[2], words[3]);
    }
}

#endif

} // namespace scanning
