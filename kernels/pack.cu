// Packs rows of a sparse matrix as the edges of renumbered points. A warp takes a row.
#include "points.cuh"

// `offsets`, `columns` and `weights` are those of the `count` rows from `first_row` on.
KERNEL pack_edges(const i64* offsets, const u32* columns, const float* weights, u32 first_row, u32 count, const u32* ranks,
                  const u64* starts, Packet* packets) {
    u64 row = warp_index();
    if (row >= count) return;
    u32 point = ranks[first_row + row], edges = u32(offsets[row + 1] - offsets[row]);
    i64 first = offsets[row] - offsets[0];
    for (u32 edge = lane(); edge < (edges + 7) / 8 * 8; edge += WARP) {
        Packet& packet = packets[starts[point] + edge / 8];
        packet.targets[edge % 8] = edge < edges ? ranks[columns[first + edge]] : point;
        packet.weights[edge % 8] = edge < edges ? (__float_as_uint(weights[first + edge]) + 0x8000) >> 16 : 0;
    }
}
