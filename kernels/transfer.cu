// Packs the first `columns` words of each row together, so that no more than those cross the bus.
#include "arguments.cuh"

KERNEL take_columns(const __grid_constant__ TakeColumnsArguments args) {
    u32 word = u32(thread_index());
    if (word < args.words) args.out[word] = args.matrix[u64(word / args.columns) * args.stride + word % args.columns];
}
