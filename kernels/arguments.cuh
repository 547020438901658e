// Generated from src/device/cuda/arguments.rs, which describes the fields. Do not edit.
#pragma once
#include <cstddef>

#include "common.cuh"

struct alignas(4) Packet {
    u32 targets[8];
    unsigned short weights[8];
};
static_assert(sizeof(Packet) == 48);
static_assert(offsetof(Packet, targets) == 0);
static_assert(offsetof(Packet, weights) == 32);

struct alignas(4) CodeScale {
    float unit;
    float norm;
    float error;
    float padding;
};
static_assert(sizeof(CodeScale) == 16);
static_assert(offsetof(CodeScale, unit) == 0);
static_assert(offsetof(CodeScale, norm) == 4);
static_assert(offsetof(CodeScale, error) == 8);
static_assert(offsetof(CodeScale, padding) == 12);

struct alignas(8) CenterWeight {
    u32 center;
    float weight;
};
static_assert(sizeof(CenterWeight) == 8);
static_assert(offsetof(CenterWeight, center) == 0);
static_assert(offsetof(CenterWeight, weight) == 4);

struct alignas(4) ClusterGradient {
    float mean[4];
    float gradient[4];
};
static_assert(sizeof(ClusterGradient) == 32);
static_assert(offsetof(ClusterGradient, mean) == 0);
static_assert(offsetof(ClusterGradient, gradient) == 16);

struct alignas(4) MiniBatch {
    u32 key;
    u32 index;
    u32 count;
};
static_assert(sizeof(MiniBatch) == 12);
static_assert(offsetof(MiniBatch, key) == 0);
static_assert(offsetof(MiniBatch, index) == 4);
static_assert(offsetof(MiniBatch, count) == 8);

struct alignas(4) NegativeSample {
    u32 key;
    u32 points;
    u32 stride;
    u32 size;
};
static_assert(sizeof(NegativeSample) == 16);
static_assert(offsetof(NegativeSample, key) == 0);
static_assert(offsetof(NegativeSample, points) == 4);
static_assert(offsetof(NegativeSample, stride) == 8);
static_assert(offsetof(NegativeSample, size) == 12);

struct alignas(4) Blur {
    float weight;
    float taps[13];
};
static_assert(sizeof(Blur) == 56);
static_assert(offsetof(Blur, weight) == 0);
static_assert(offsetof(Blur, taps) == 4);

struct alignas(4) Stretch {
    float center[4];
    float rate;
    float reach;
};
static_assert(sizeof(Stretch) == 24);
static_assert(offsetof(Stretch, center) == 0);
static_assert(offsetof(Stretch, rate) == 16);
static_assert(offsetof(Stretch, reach) == 20);

struct alignas(4) Step {
    float exaggeration;
    float momentum;
    float learning_rate;
    float stress_weight;
    float softening;
    float limit;
    Stretch stretch;
};
static_assert(sizeof(Step) == 48);
static_assert(offsetof(Step, exaggeration) == 0);
static_assert(offsetof(Step, momentum) == 4);
static_assert(offsetof(Step, learning_rate) == 8);
static_assert(offsetof(Step, stress_weight) == 12);
static_assert(offsetof(Step, softening) == 16);
static_assert(offsetof(Step, limit) == 20);
static_assert(offsetof(Step, stretch) == 24);

struct alignas(4) Bounds {
    float low[4];
    float high[4];
};
static_assert(sizeof(Bounds) == 32);
static_assert(offsetof(Bounds, low) == 0);
static_assert(offsetof(Bounds, high) == 16);

struct alignas(8) TakeColumnsArguments {
    const u32 *matrix;
    u32 *out;
    u32 stride;
    u32 columns;
    u32 words;
};
static_assert(sizeof(TakeColumnsArguments) == 32);
static_assert(offsetof(TakeColumnsArguments, matrix) == 0);
static_assert(offsetof(TakeColumnsArguments, out) == 8);
static_assert(offsetof(TakeColumnsArguments, stride) == 16);
static_assert(offsetof(TakeColumnsArguments, columns) == 20);
static_assert(offsetof(TakeColumnsArguments, words) == 24);

struct alignas(8) TakeRowsArguments {
    const u32 *matrix;
    const u32 *rows;
    u32 *out;
    u32 count;
    u32 words;
};
static_assert(sizeof(TakeRowsArguments) == 32);
static_assert(offsetof(TakeRowsArguments, matrix) == 0);
static_assert(offsetof(TakeRowsArguments, rows) == 8);
static_assert(offsetof(TakeRowsArguments, out) == 16);
static_assert(offsetof(TakeRowsArguments, count) == 24);
static_assert(offsetof(TakeRowsArguments, words) == 28);

struct alignas(8) ScanArguments {
    const float *queries;
    const float *candidates;
    unsigned short *narrow_queries;
    unsigned short *narrow_candidates;
    float *biases;
    const float *centers;
    const u32 *list_offsets;
    const u32 *members;
    const u32 *visitor_offsets;
    const u32 *visitors;
    const u32 *tile_offsets;
    u64 *keys;
    u32 *locks;
    u32 *next_task;
    u32 query_count;
    u32 narrow_rows;
    u32 lists;
    u32 width;
    u32 k;
    u32 key_stride;
    u32 first_candidate;
    u32 first_query;
    u32 first_place;
    u32 end_place;
    u32 first_tile;
    u32 tiles;
    u32 first_share;
    u32 shares;
    u32 share_rows;
    float tolerance;
};
static_assert(sizeof(ScanArguments) == 176);
static_assert(offsetof(ScanArguments, queries) == 0);
static_assert(offsetof(ScanArguments, candidates) == 8);
static_assert(offsetof(ScanArguments, narrow_queries) == 16);
static_assert(offsetof(ScanArguments, narrow_candidates) == 24);
static_assert(offsetof(ScanArguments, biases) == 32);
static_assert(offsetof(ScanArguments, centers) == 40);
static_assert(offsetof(ScanArguments, list_offsets) == 48);
static_assert(offsetof(ScanArguments, members) == 56);
static_assert(offsetof(ScanArguments, visitor_offsets) == 64);
static_assert(offsetof(ScanArguments, visitors) == 72);
static_assert(offsetof(ScanArguments, tile_offsets) == 80);
static_assert(offsetof(ScanArguments, keys) == 88);
static_assert(offsetof(ScanArguments, locks) == 96);
static_assert(offsetof(ScanArguments, next_task) == 104);
static_assert(offsetof(ScanArguments, query_count) == 112);
static_assert(offsetof(ScanArguments, narrow_rows) == 116);
static_assert(offsetof(ScanArguments, lists) == 120);
static_assert(offsetof(ScanArguments, width) == 124);
static_assert(offsetof(ScanArguments, k) == 128);
static_assert(offsetof(ScanArguments, key_stride) == 132);
static_assert(offsetof(ScanArguments, first_candidate) == 136);
static_assert(offsetof(ScanArguments, first_query) == 140);
static_assert(offsetof(ScanArguments, first_place) == 144);
static_assert(offsetof(ScanArguments, end_place) == 148);
static_assert(offsetof(ScanArguments, first_tile) == 152);
static_assert(offsetof(ScanArguments, tiles) == 156);
static_assert(offsetof(ScanArguments, first_share) == 160);
static_assert(offsetof(ScanArguments, shares) == 164);
static_assert(offsetof(ScanArguments, share_rows) == 168);
static_assert(offsetof(ScanArguments, tolerance) == 172);

struct alignas(8) LinkArguments {
    const u64 *keys;
    u32 *links;
    u32 rows;
    u32 k;
    u32 key_stride;
};
static_assert(sizeof(LinkArguments) == 32);
static_assert(offsetof(LinkArguments, keys) == 0);
static_assert(offsetof(LinkArguments, links) == 8);
static_assert(offsetof(LinkArguments, rows) == 16);
static_assert(offsetof(LinkArguments, k) == 20);
static_assert(offsetof(LinkArguments, key_stride) == 24);

struct alignas(8) ScalarCodesArguments {
    const float *rows;
    u32 *codes;
    u32 count;
    u32 width;
    u32 words;
};
static_assert(sizeof(ScalarCodesArguments) == 32);
static_assert(offsetof(ScalarCodesArguments, rows) == 0);
static_assert(offsetof(ScalarCodesArguments, codes) == 8);
static_assert(offsetof(ScalarCodesArguments, count) == 16);
static_assert(offsetof(ScalarCodesArguments, width) == 20);
static_assert(offsetof(ScalarCodesArguments, words) == 24);

struct alignas(8) RefineArguments {
    const float *queries;
    const float *candidates;
    const u32 *codes;
    const u32 *order;
    const u32 *starts;
    const u32 *links;
    const u32 *assignment;
    const u64 *probes;
    u64 *keys;
    u32 first_candidate;
    u32 candidate_count;
    u32 width;
    u32 code_words;
    u32 nprobe;
    u32 probe_stride;
    u32 k;
    u32 key_stride;
};
static_assert(sizeof(RefineArguments) == 104);
static_assert(offsetof(RefineArguments, queries) == 0);
static_assert(offsetof(RefineArguments, candidates) == 8);
static_assert(offsetof(RefineArguments, codes) == 16);
static_assert(offsetof(RefineArguments, order) == 24);
static_assert(offsetof(RefineArguments, starts) == 32);
static_assert(offsetof(RefineArguments, links) == 40);
static_assert(offsetof(RefineArguments, assignment) == 48);
static_assert(offsetof(RefineArguments, probes) == 56);
static_assert(offsetof(RefineArguments, keys) == 64);
static_assert(offsetof(RefineArguments, first_candidate) == 72);
static_assert(offsetof(RefineArguments, candidate_count) == 76);
static_assert(offsetof(RefineArguments, width) == 80);
static_assert(offsetof(RefineArguments, code_words) == 84);
static_assert(offsetof(RefineArguments, nprobe) == 88);
static_assert(offsetof(RefineArguments, probe_stride) == 92);
static_assert(offsetof(RefineArguments, k) == 96);
static_assert(offsetof(RefineArguments, key_stride) == 100);

struct alignas(8) RouteVisitorsArguments {
    const u64 *probes;
    u32 *cursors;
    u32 *visitors;
    u64 pairs;
    u32 stride;
    u32 first_rank;
    u32 ranks;
};
static_assert(sizeof(RouteVisitorsArguments) == 48);
static_assert(offsetof(RouteVisitorsArguments, probes) == 0);
static_assert(offsetof(RouteVisitorsArguments, cursors) == 8);
static_assert(offsetof(RouteVisitorsArguments, visitors) == 16);
static_assert(offsetof(RouteVisitorsArguments, pairs) == 24);
static_assert(offsetof(RouteVisitorsArguments, stride) == 32);
static_assert(offsetof(RouteVisitorsArguments, first_rank) == 36);
static_assert(offsetof(RouteVisitorsArguments, ranks) == 40);

struct alignas(8) RouteOffsetsArguments {
    u32 *cursors;
    u32 *visitor_offsets;
    u32 *tile_offsets;
    u32 lists;
    u32 tile;
};
static_assert(sizeof(RouteOffsetsArguments) == 32);
static_assert(offsetof(RouteOffsetsArguments, cursors) == 0);
static_assert(offsetof(RouteOffsetsArguments, visitor_offsets) == 8);
static_assert(offsetof(RouteOffsetsArguments, tile_offsets) == 16);
static_assert(offsetof(RouteOffsetsArguments, lists) == 24);
static_assert(offsetof(RouteOffsetsArguments, tile) == 28);

struct alignas(8) DistancesArguments {
    const float *from;
    const float *to;
    float *out;
    u32 from_rows;
    u32 to_rows;
    u32 width;
    u32 out_width;
};
static_assert(sizeof(DistancesArguments) == 40);
static_assert(offsetof(DistancesArguments, from) == 0);
static_assert(offsetof(DistancesArguments, to) == 8);
static_assert(offsetof(DistancesArguments, out) == 16);
static_assert(offsetof(DistancesArguments, from_rows) == 24);
static_assert(offsetof(DistancesArguments, to_rows) == 28);
static_assert(offsetof(DistancesArguments, width) == 32);
static_assert(offsetof(DistancesArguments, out_width) == 36);

struct alignas(8) CodesArguments {
    float *rows;
    unsigned char *codes;
    const float *centers;
    const float *codewords;
    const u32 *assignment;
    u32 count;
    u32 width;
    u32 dimension;
    u32 subspaces;
    u32 codeword_count;
};
static_assert(sizeof(CodesArguments) == 64);
static_assert(offsetof(CodesArguments, rows) == 0);
static_assert(offsetof(CodesArguments, codes) == 8);
static_assert(offsetof(CodesArguments, centers) == 16);
static_assert(offsetof(CodesArguments, codewords) == 24);
static_assert(offsetof(CodesArguments, assignment) == 32);
static_assert(offsetof(CodesArguments, count) == 40);
static_assert(offsetof(CodesArguments, width) == 44);
static_assert(offsetof(CodesArguments, dimension) == 48);
static_assert(offsetof(CodesArguments, subspaces) == 52);
static_assert(offsetof(CodesArguments, codeword_count) == 56);

struct alignas(8) MeansArguments {
    const float *rows;
    const u32 *offsets;
    const u32 *members;
    float *out;
    u32 width;
    u32 columns;
};
static_assert(sizeof(MeansArguments) == 40);
static_assert(offsetof(MeansArguments, rows) == 0);
static_assert(offsetof(MeansArguments, offsets) == 8);
static_assert(offsetof(MeansArguments, members) == 16);
static_assert(offsetof(MeansArguments, out) == 24);
static_assert(offsetof(MeansArguments, width) == 32);
static_assert(offsetof(MeansArguments, columns) == 36);

struct alignas(8) CalibrateArguments {
    float *matrix;
    u64 rows;
    u32 k;
    u32 squared;
    float perplexity;
    u32 most_steps;
    float tolerance;
    float most_log_beta;
};
static_assert(sizeof(CalibrateArguments) == 40);
static_assert(offsetof(CalibrateArguments, matrix) == 0);
static_assert(offsetof(CalibrateArguments, rows) == 8);
static_assert(offsetof(CalibrateArguments, k) == 16);
static_assert(offsetof(CalibrateArguments, squared) == 20);
static_assert(offsetof(CalibrateArguments, perplexity) == 24);
static_assert(offsetof(CalibrateArguments, most_steps) == 28);
static_assert(offsetof(CalibrateArguments, tolerance) == 32);
static_assert(offsetof(CalibrateArguments, most_log_beta) == 36);

struct alignas(8) SymmetrizeArguments {
    const u32 *neighbors;
    const float *probabilities;
    u32 *reverse_edges;
    const i64 *offsets;
    u64 *entries;
    const u32 *hubs;
    u64 rows;
    u32 k;
    u32 first_row;
    u32 count;
    u32 most;
};
static_assert(sizeof(SymmetrizeArguments) == 72);
static_assert(offsetof(SymmetrizeArguments, neighbors) == 0);
static_assert(offsetof(SymmetrizeArguments, probabilities) == 8);
static_assert(offsetof(SymmetrizeArguments, reverse_edges) == 16);
static_assert(offsetof(SymmetrizeArguments, offsets) == 24);
static_assert(offsetof(SymmetrizeArguments, entries) == 32);
static_assert(offsetof(SymmetrizeArguments, hubs) == 40);
static_assert(offsetof(SymmetrizeArguments, rows) == 48);
static_assert(offsetof(SymmetrizeArguments, k) == 56);
static_assert(offsetof(SymmetrizeArguments, first_row) == 60);
static_assert(offsetof(SymmetrizeArguments, count) == 64);
static_assert(offsetof(SymmetrizeArguments, most) == 68);

struct alignas(8) PackArguments {
    const i64 *offsets;
    const u32 *columns;
    const unsigned short *weights;
    const u32 *ranks;
    const u64 *starts;
    Packet *packets;
    u32 first_row;
    u32 count;
};
static_assert(sizeof(PackArguments) == 56);
static_assert(offsetof(PackArguments, offsets) == 0);
static_assert(offsetof(PackArguments, columns) == 8);
static_assert(offsetof(PackArguments, weights) == 16);
static_assert(offsetof(PackArguments, ranks) == 24);
static_assert(offsetof(PackArguments, starts) == 32);
static_assert(offsetof(PackArguments, packets) == 40);
static_assert(offsetof(PackArguments, first_row) == 48);
static_assert(offsetof(PackArguments, count) == 52);

struct alignas(8) PointsArguments {
    float *positions;
    float *velocities;
    float *attraction;
    float *stiffness;
    float *repulsion;
    float *stress_gradient;
    float *gains;
    i64 *normalizer;
    float normalizer_unit;
    float dof;
    u32 count;
    MiniBatch batch;
};
static_assert(sizeof(PointsArguments) == 88);
static_assert(offsetof(PointsArguments, positions) == 0);
static_assert(offsetof(PointsArguments, velocities) == 8);
static_assert(offsetof(PointsArguments, attraction) == 16);
static_assert(offsetof(PointsArguments, stiffness) == 24);
static_assert(offsetof(PointsArguments, repulsion) == 32);
static_assert(offsetof(PointsArguments, stress_gradient) == 40);
static_assert(offsetof(PointsArguments, gains) == 48);
static_assert(offsetof(PointsArguments, normalizer) == 56);
static_assert(offsetof(PointsArguments, normalizer_unit) == 64);
static_assert(offsetof(PointsArguments, dof) == 68);
static_assert(offsetof(PointsArguments, count) == 72);
static_assert(offsetof(PointsArguments, batch) == 76);

struct alignas(8) AttractArguments {
    PointsArguments points;
    const u64 *offsets;
    const Packet *packets;
    const u32 *hubs;
    u32 hub_count;
    u32 hub_packets;
    u32 block_points;
    float strength;
};
static_assert(sizeof(AttractArguments) == 128);
static_assert(offsetof(AttractArguments, points) == 0);
static_assert(offsetof(AttractArguments, offsets) == 88);
static_assert(offsetof(AttractArguments, packets) == 96);
static_assert(offsetof(AttractArguments, hubs) == 104);
static_assert(offsetof(AttractArguments, hub_count) == 112);
static_assert(offsetof(AttractArguments, hub_packets) == 116);
static_assert(offsetof(AttractArguments, block_points) == 120);
static_assert(offsetof(AttractArguments, strength) == 124);

struct alignas(8) CentersArguments {
    PointsArguments points;
    const CenterWeight *center_weights;
    const float *centers;
    u32 width;
    float strength;
};
static_assert(sizeof(CentersArguments) == 112);
static_assert(offsetof(CentersArguments, points) == 0);
static_assert(offsetof(CentersArguments, center_weights) == 88);
static_assert(offsetof(CentersArguments, centers) == 96);
static_assert(offsetof(CentersArguments, width) == 104);
static_assert(offsetof(CentersArguments, strength) == 108);

struct alignas(8) NeighborsArguments {
    PointsArguments points;
    const u64 *offsets;
    const Packet *packets;
    float weight;
};
static_assert(sizeof(NeighborsArguments) == 112);
static_assert(offsetof(NeighborsArguments, points) == 0);
static_assert(offsetof(NeighborsArguments, offsets) == 88);
static_assert(offsetof(NeighborsArguments, packets) == 96);
static_assert(offsetof(NeighborsArguments, weight) == 104);

struct alignas(8) SampledArguments {
    PointsArguments points;
    float *pool;
    NegativeSample sample;
    float weight;
    u32 pool_rows;
    u64 first_point;
};
static_assert(sizeof(SampledArguments) == 128);
static_assert(offsetof(SampledArguments, points) == 0);
static_assert(offsetof(SampledArguments, pool) == 88);
static_assert(offsetof(SampledArguments, sample) == 96);
static_assert(offsetof(SampledArguments, weight) == 112);
static_assert(offsetof(SampledArguments, pool_rows) == 116);
static_assert(offsetof(SampledArguments, first_point) == 120);

struct alignas(8) FieldArguments {
    PointsArguments points;
    u64 *charges;
    const float *potentials;
    float origin[3];
    float inverse_cell;
    int nodes[3];
    float own_term;
};
static_assert(sizeof(FieldArguments) == 136);
static_assert(offsetof(FieldArguments, points) == 0);
static_assert(offsetof(FieldArguments, charges) == 88);
static_assert(offsetof(FieldArguments, potentials) == 96);
static_assert(offsetof(FieldArguments, origin) == 104);
static_assert(offsetof(FieldArguments, inverse_cell) == 116);
static_assert(offsetof(FieldArguments, nodes) == 120);
static_assert(offsetof(FieldArguments, own_term) == 132);

struct alignas(8) SettleArguments {
    u64 *charges;
    float *out;
    u32 nodes;
};
static_assert(sizeof(SettleArguments) == 24);
static_assert(offsetof(SettleArguments, charges) == 0);
static_assert(offsetof(SettleArguments, out) == 8);
static_assert(offsetof(SettleArguments, nodes) == 16);

struct alignas(4) PyramidSlot {
    u32 start;
    int nodes[3];
    Blur blur;
};
static_assert(sizeof(PyramidSlot) == 72);
static_assert(offsetof(PyramidSlot, start) == 0);
static_assert(offsetof(PyramidSlot, nodes) == 4);
static_assert(offsetof(PyramidSlot, blur) == 16);

struct alignas(8) PyramidArguments {
    const float *from;
    float *to;
    u32 first;
    u32 last;
    PyramidSlot slots[28];
};
static_assert(sizeof(PyramidArguments) == 2040);
static_assert(offsetof(PyramidArguments, from) == 0);
static_assert(offsetof(PyramidArguments, to) == 8);
static_assert(offsetof(PyramidArguments, first) == 16);
static_assert(offsetof(PyramidArguments, last) == 20);
static_assert(offsetof(PyramidArguments, slots) == 24);

struct alignas(8) StressArguments {
    const float *distances;
    const float *clusters;
    float *out;
    u32 count;
    u32 width;
};
static_assert(sizeof(StressArguments) == 32);
static_assert(offsetof(StressArguments, distances) == 0);
static_assert(offsetof(StressArguments, clusters) == 8);
static_assert(offsetof(StressArguments, out) == 16);
static_assert(offsetof(StressArguments, count) == 24);
static_assert(offsetof(StressArguments, width) == 28);

struct alignas(8) ShareStressArguments {
    PointsArguments points;
    const CenterWeight *center_weights;
    const ClusterGradient *clusters;
    u32 width;
    float falloff;
};
static_assert(sizeof(ShareStressArguments) == 112);
static_assert(offsetof(ShareStressArguments, points) == 0);
static_assert(offsetof(ShareStressArguments, center_weights) == 88);
static_assert(offsetof(ShareStressArguments, clusters) == 96);
static_assert(offsetof(ShareStressArguments, width) == 104);
static_assert(offsetof(ShareStressArguments, falloff) == 108);

struct alignas(8) StepArguments {
    PointsArguments points;
    Step step;
};
static_assert(sizeof(StepArguments) == 136);
static_assert(offsetof(StepArguments, points) == 0);
static_assert(offsetof(StepArguments, step) == 88);

struct alignas(8) BoundArguments {
    const float *positions;
    Bounds *boxes;
    u32 count;
};
static_assert(sizeof(BoundArguments) == 24);
static_assert(offsetof(BoundArguments, positions) == 0);
static_assert(offsetof(BoundArguments, boxes) == 8);
static_assert(offsetof(BoundArguments, count) == 16);
