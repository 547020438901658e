// Convolves the grid with a sum of Gaussians, on a pyramid of coarser grids. A thread takes a node.
//
// A buffer has one slot for each blur: the finest level for the narrow one, then every level for the wide ones.
// Charges are in the levels' own slots. Going down and up, one launch takes a large level, and a launch of a single
// block takes all the small ones in turn.
#include "points.cuh"

constexpr int TAPS = sizeof(Blur::taps) / sizeof(float);

// Returns a tap of the B-spline's refinement filter, [1 4 6 4 1] / 8.
INLINE float refinement_tap(int tap) { return tap == 2 ? 0.75f : tap % 2 ? 0.5f : 0.125f; }

// Sums `source` over TERMS nodes along each axis. term(coordinate, index) gives the source's coordinate and the weight.
template <int D, int TERMS, class Term>
INLINE float resample(const float* source, const PyramidSlot& from, const PyramidSlot& to, u32 node, Term term) {
    const u32 line = node / to.nodes[0];
    const u32 layer = D == 2 ? 0 : line / to.nodes[1];
    const int place[3] = {int(node - line * to.nodes[0]), int(line - layer * to.nodes[1]), int(layer)};
    int at[3][TERMS] = {};
    float weights[3][TERMS] = {{}, {}, {1}};
    FOR_AXES(axis) {
#pragma unroll
        for (int index = 0; index < TERMS; index++) {
            term(place[axis], index, at[axis][index], weights[axis][index]);
            // A node beyond either end of the grid counts for nothing.
            if (u32(at[axis][index]) >= u32(from.nodes[axis])) {
                at[axis][index] = 0;
                weights[axis][index] = 0;
            }
        }
    }
    float sum = 0;
#pragma unroll
    for (int row = 0; row < (D == 2 ? TERMS : TERMS * TERMS); row++) {
        const float* values =
            source + from.start + (at[2][row / TERMS] * from.nodes[1] + at[1][row % TERMS]) * from.nodes[0];
        float along = 0;
#pragma unroll
        for (int x = 0; x < TERMS; x++) along = fmaf(values[at[0][x]], weights[0][x], along);
        sum = fmaf(along, weights[1][row % TERMS] * weights[2][row / TERMS], sum);
    }
    return sum;
}

// Passes the charges from each level to the next coarser one.
template <int D> INLINE void coarsen(const PyramidArguments& args) {
    for (u32 slot = args.first; slot <= args.last; slot++) {
        const PyramidSlot& to = args.slots[slot];
        for (u32 node = thread_index(); to.start + node < args.slots[slot + 1].start; node += gridDim.x * blockDim.x) {
            args.to[to.start + node] =
                resample<D, 5>(args.to, args.slots[slot - 1], to, node, [](int place, int tap, int& at, float& weight) {
                    at = 2 * place + tap - 4;
                    weight = refinement_tap(tap);
                });
        }
        __syncthreads();
    }
}

// Adds to each level the one above it, and to the finest its narrow blur too.
template <int D> INLINE void refine_levels(const PyramidArguments& args) {
    for (u32 slot = args.last; slot >= args.first; slot--) {
        const PyramidSlot& to = args.slots[slot];
        for (u32 node = thread_index(); to.start + node < args.slots[slot + 1].start; node += gridDim.x * blockDim.x) {
            float sum = resample<D, 3>(args.to, args.slots[slot + 1], to, node,
                                       [](int place, int index, int& at, float& weight) {
                                           int tap = place % 2 + 2 * index;
                                           at = (place + 4 - tap) / 2;
                                           weight = tap < 5 ? refinement_tap(tap) : 0;
                                       });
            args.to[to.start + node] += sum + (slot == 1 ? args.to[node] : 0);
        }
        __syncthreads();
    }
}

KERNELS_BY_DIMENSION(coarsen, PyramidArguments, 512)
KERNELS_BY_DIMENSION(refine_levels, PyramidArguments, 512)

// Filters every slot along one axis. The narrow blur has no charges of its own, so its first pass reads the finest
// level's.
KERNEL blur(const __grid_constant__ PyramidArguments args) {
    const u32 index = u32(thread_index());
    const u32 axis = args.first;
    if (index >= args.slots[args.last + 1].start) return;
    u32 number = 0;
    while (index >= args.slots[number + 1].start) number++;
    const PyramidSlot& slot = args.slots[number];
    const int stride = axis == 0 ? 1 : axis == 1 ? slot.nodes[0] : slot.nodes[0] * slot.nodes[1];
    const u32 length = slot.nodes[axis];
    const u32 place = (index - slot.start) / stride % length;
    const float* middle = args.from + index + (axis == 0 && number == 0 ? args.slots[1].start : 0);
    float sum = 0;
#pragma unroll
    for (int shift = -TAPS / 2; shift <= TAPS / 2; shift++) {
        if (place + shift < length) sum = fmaf(__ldg(middle + shift * stride), slot.blur.taps[shift + TAPS / 2], sum);
    }
    args.to[index] = axis == 0 ? sum * slot.blur.weight : sum;
}
