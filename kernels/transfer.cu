// Copies parts of matrices.
#include "arguments.cuh"

// Packs the first `columns` words of each row together, so that no more than those cross the bus.
KERNEL take_columns(const __grid_constant__ TakeColumnsArguments args) {
    u32 word = u32(thread_index());
    if (word < args.words) args.out[word] = args.matrix[u64(word / args.columns) * args.stride + word % args.columns];
}

// Copies chosen rows into a matrix of their own. A warp takes a row.
KERNEL take_rows(const __grid_constant__ TakeRowsArguments args) {
    if (warp_index() >= args.count) return;
    const u32* row = args.matrix + u64(args.rows[warp_index()]) * args.words;
    for (u32 word = lane(); word < args.words; word += WARP) args.out[warp_index() * args.words + word] = row[word];
}
