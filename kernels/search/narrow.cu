// Narrows the candidates of a scan, so that each is read as f32 only once. A quad takes a row.
//
// They are stored in the order of their lists: first all their first pieces, then all their second, and so on. So a
// piece of any run of candidates is contiguous.
#include "residuals.cuh"

KERNEL __launch_bounds__(256) narrow_candidates(const __grid_constant__ ScanArguments scan) {
    // Quads beyond the end still take part in the warp's shuffles, and write what the last one does.
    const u32 at = u32(min(thread_index() / QUAD, u64(scan.end_place - scan.first_place - 1)));
    const u32 place = scan.first_place + at;
    const u32 list = find_list(scan.list_offsets, scan.lists, place);
    const bool is_visited = !scan.centers || scan.visitor_offsets[list] < scan.visitor_offsets[list + 1];
    if (!__any_sync(ALL_LANES, is_visited)) return;
    const float* row = scan.candidates + u64(scan.members ? scan.members[place] : place) * scan.width;
    const float* center = scan.centers ? scan.centers + u64(list) * scan.width : nullptr;
    u32* out = reinterpret_cast<u32*>(scan.narrow_candidates) + u64(at) * QUAD + lane() % QUAD;
    float norm[1];
    narrow<1>({row}, center, scan.width, norm, [&](u32 step, const auto& words) {
#pragma unroll
        for (u32 piece = 0; piece < PIECES; piece++)
            out[u64(step * PIECES + piece) * scan.narrow_rows * QUAD] = words[0][piece];
    });
    if (lane() % QUAD == 0) scan.biases[at] = norm[0] / -2;
}
