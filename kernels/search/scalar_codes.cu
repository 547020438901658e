// Rounds rows to one byte a coordinate. A warp takes a row. src/device/scalar_codes.rs describes the result.
#include "../arguments.cuh"

KERNEL scalar_codes(const __grid_constant__ ScalarCodesArguments args) {
    if (warp_index() >= args.count) return;
    const float4* row = reinterpret_cast<const float4*>(args.rows + warp_index() * args.width);
    u32* out = args.codes + warp_index() * args.words;
    float largest = 1e-30f;
    for (u32 at = lane(); at < args.width / 4; at += WARP) {
        const float4 x = row[at];
        largest = fmaxf(largest, fmaxf(fmaxf(fabsf(x.x), fabsf(x.y)), fmaxf(fabsf(x.z), fabsf(x.w))));
    }
    const float unit = lane_max(largest) / 127;
    const float factor = 1 / unit;
    int squares = 0;
    float error = 0;
    constexpr u32 HEAD = sizeof(CodeScale) / sizeof(u32);
    for (u32 at = lane(); HEAD + at < args.words; at += WARP) {
        const float4 x = at < args.width / 4 ? row[at] : float4{};
        const float values[4] = {x.x, x.y, x.z, x.w};
        u32 word = 0;
#pragma unroll
        for (u32 byte = 0; byte < 4; byte++) {
            const int code = __float2int_rn(values[byte] * factor);
            const float miss = fmaf(-unit, code, values[byte]);
            error = fmaf(miss, miss, error);
            squares += code * code;
            word |= (code & 0xff) << 8 * byte;
        }
        out[HEAD + at] = word;
    }
    const CodeScale scale = {unit, unit * unit * lane_sum(squares), sqrtf(lane_sum(error))};
    if (lane() == 0) *reinterpret_cast<CodeScale*>(out) = scale;
}
