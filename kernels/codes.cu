// Product quantisation of rows' residuals from their centers. A thread takes one subspace of one row.
#include "common.cuh"

struct Codes {
    float* rows;
    const float *centers, *words;
    const u32* assignment;
    unsigned char* codes;
    u32 count, width, dimension, subspaces, word_count, padding;
};

// A thread's row, its center, and the coordinates of its subspace.
struct Part {
    float* row;
    const float* center;
    u32 first, end;
};

INLINE Part find_part(const Codes& it, u64 row, u32 subspace) {
    auto edge = [&](u64 index) { return u32(index * it.dimension / it.subspaces); };
    return {it.rows + row * it.width, it.centers + u64(it.assignment[row]) * it.width, edge(subspace), edge(subspace + 1)};
}

// The lanes of a warp share a subspace, so they read the same words.
KERNEL encode(const __grid_constant__ Codes it) {
    const u64 row = warp_index() / it.subspaces * WARP + lane();
    const u32 subspace = warp_index() % it.subspaces;
    if (row >= it.count) return;
    const Part part = find_part(it, row, subspace);
    constexpr u32 RUN = 16;
    float least = INFINITY;
    u32 best = 0;
    for (u32 first = 0; first < it.word_count; first += RUN) {
        float squares[RUN] = {};
        for (u32 axis = part.first; axis < part.end; axis++) {
            const float residual = part.row[axis] - part.center[axis];
#pragma unroll
            for (u32 word = 0; word < RUN; word++) {
                const float difference = residual - it.words[u64(min(first + word, it.word_count - 1)) * it.width + axis];
                squares[word] = fmaf(difference, difference, squares[word]);
            }
        }
#pragma unroll
        for (u32 word = 0; word < RUN; word++) {
            if (squares[word] < least) least = squares[word], best = first + word;
        }
    }
    it.codes[row * it.subspaces + subspace] = best;
}

KERNEL decode(const __grid_constant__ Codes it) {
    const u64 row = thread_index() / it.subspaces;
    if (row >= it.count) return;
    const Part part = find_part(it, row, thread_index() % it.subspaces);
    const float* word = it.words + u64(it.codes[thread_index()]) * it.width;
    for (u32 axis = part.first; axis < part.end; axis++) part.row[axis] = part.center[axis] + word[axis];
    if (part.end == it.dimension) for (u32 axis = part.end; axis < it.width; axis++) part.row[axis] = 0;
}
