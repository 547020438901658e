// Packs the first `columns` words of each row together, so that no more than those cross the bus.
#include "common.cuh"

KERNEL take_columns(const u32* table, u32 stride, u32 columns, u32 words, u32* out) {
    u32 word = u32(thread_index());
    if (word < words) out[word] = table[u64(word / columns) * stride + word % columns];
}
