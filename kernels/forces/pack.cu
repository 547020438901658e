// Packs rows of a sparse matrix as the edges of renumbered points. A warp takes a row.
#include "points.cuh"

// `offsets`, `columns` and `weights` are those of the `count` rows from `first_row` on.
KERNEL pack_edges(const __grid_constant__ PackArguments args) {
    u64 row = warp_index();
    if (row >= args.count) return;
    u32 point = args.ranks[args.first_row + row];
    if (point == MISSING) return;
    u32 edges = u32(args.offsets[row + 1] - args.offsets[row]);
    i64 first = args.offsets[row] - args.offsets[0];
    for (u32 edge = lane(); edge < (edges + 7) / 8 * 8; edge += WARP) {
        Packet& packet = args.packets[args.starts[point] + edge / 8];
        const u32 target = edge < edges ? args.ranks[args.columns[first + edge]] : MISSING;
        // The padding and the dropped edges lead to the point itself.
        packet.targets[edge % 8] = target == MISSING ? point : target;
        packet.weights[edge % 8] = target == MISSING ? 0 : args.weights[first + edge];
    }
}
