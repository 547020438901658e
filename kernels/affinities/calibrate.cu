// Turns each row of distances into probabilities of the given perplexity, in place. A warp takes a row, and solves
// for ln(beta) by Newton's method within a shrinking bracket, as src/device/cpu/affinities/calibrate.rs does.
#include <cfloat>

#include "../arguments.cuh"

KERNEL calibrate(const __grid_constant__ CalibrateArguments args) {
    if (warp_index() >= args.rows) return;
    float* row = args.matrix + warp_index() * args.k;

    // The excess is d^2 - d^2_min, in units of the row's last d^2.
    float nearest = row[0];
    float last = row[args.k - 1];
    float unit = fmaxf(last, FLT_MIN);
    auto excess = [&](float distance) {
        return fmaxf((distance - nearest) / unit * (args.squared ? 1 : distance / unit + nearest / unit), 0);
    };
    __syncwarp();
    for (u32 at = lane(); at < args.k; at += WARP) row[at] = excess(row[at]);

    float target = logf(args.perplexity);
    float low = -INFINITY;
    float high = INFINITY;
    float log_beta = logf(3 / fmaxf(excess(last), 1e-20f));
    float beta;
    float total;
    for (u32 step = 0;; step++) {
        // The variance of the energy is how fast the entropy falls with ln(beta).
        float mean = 0;
        float square = 0;
        beta = expf(log_beta);
        total = 0;
        for (u32 at = lane(); at < args.k; at += WARP) {
            float energy = fminf(beta * row[at], 100);
            float weight = __expf(-energy);
            total += weight;
            mean += weight * energy;
            square += weight * energy * energy;
        }
        total = lane_sum(total);
        mean = lane_sum(mean) / total;
        float surplus = logf(total) + mean - target;
        float variance = lane_sum(square) / total - mean * mean;
        if (fabsf(surplus) < args.tolerance || step == args.most_steps) break;
        if (surplus > 0)
            low = log_beta;
        else
            high = log_beta;
        float middle = (fmaxf(low, log_beta - 3) + fminf(high, log_beta + 3)) / 2;
        float newton = log_beta + fminf(fmaxf(surplus / fmaxf(variance, 1e-12f), -3), 3);
        log_beta = fminf(low < newton && newton < high ? newton : middle, args.most_log_beta);
    }
    for (u32 at = lane(); at < args.k; at += WARP) row[at] = beta * row[at] < 69 ? __expf(-beta * row[at]) / total : 0;
}
