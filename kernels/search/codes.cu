// Product quantisation of rows' residuals from their centers. A thread takes one subspace of one row.
#include "../arguments.cuh"

// A thread works on the coordinates `first` to `end` of one row, which are a subspace.
struct Part {
    float* row;
    const float* center;
    u32 first;
    u32 end;
};

INLINE Part find_part(const CodesArguments& args, u64 row, u32 subspace) {
    auto edge = [&](u64 index) { return u32(index * args.dimension / args.subspaces); };
    return {args.rows + row * args.width, args.centers + u64(args.assignment[row]) * args.width, edge(subspace),
            edge(subspace + 1)};
}

// The lanes of a warp share a subspace, so they read the same codewords.
KERNEL encode(const __grid_constant__ CodesArguments args) {
    const u64 row = warp_index() / args.subspaces * WARP + lane();
    const u32 subspace = warp_index() % args.subspaces;
    if (row >= args.count) return;
    const Part part = find_part(args, row, subspace);
    constexpr u32 RUN = 16;
    float least = INFINITY;
    u32 best = 0;
    for (u32 first = 0; first < args.codeword_count; first += RUN) {
        float squares[RUN] = {};
        for (u32 axis = part.first; axis < part.end; axis++) {
            const float residual = part.row[axis] - part.center[axis];
#pragma unroll
            for (u32 codeword = 0; codeword < RUN; codeword++) {
                const float difference =
                    residual - args.codewords[u64(min(first + codeword, args.codeword_count - 1)) * args.width + axis];
                squares[codeword] = fmaf(difference, difference, squares[codeword]);
            }
        }
#pragma unroll
        for (u32 codeword = 0; codeword < RUN; codeword++) {
            if (squares[codeword] < least) {
                least = squares[codeword];
                best = first + codeword;
            }
        }
    }
    args.codes[row * args.subspaces + subspace] = best;
}

KERNEL decode(const __grid_constant__ CodesArguments args) {
    const u64 row = thread_index() / args.subspaces;
    if (row >= args.count) return;
    const Part part = find_part(args, row, thread_index() % args.subspaces);
    const float* codeword = args.codewords + u64(args.codes[thread_index()]) * args.width;
    for (u32 axis = part.first; axis < part.end; axis++) part.row[axis] = part.center[axis] + codeword[axis];
    if (part.end == args.dimension)
        for (u32 axis = part.end; axis < args.width; axis++) part.row[axis] = 0;
}
