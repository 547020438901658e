// Packs the first `columns` words of each row together, so that no more than those cross the bus.
#include "common.cuh"

KERNEL take_columns(const u32* table, u32 stride, u32 columns, u64 words, u32* out) {
    u64 word = thread_index();
    if (word < words) out[word] = table[word / columns * stride + word % columns];
}
