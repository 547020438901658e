// This file gathers every kernel into one module. src/device/cuda launches them, from folders of the same names.

#include "affinities/calibrate.cu"
#include "affinities/symmetrize.cu"
#include "forces/attract.cu"
#include "forces/centers.cu"
#include "forces/field.cu"
#include "forces/neighbors.cu"
#include "forces/pack.cu"
#include "forces/pairs.cu"
#include "forces/pyramid.cu"
#include "forces/sampled.cu"
#include "forces/step.cu"
#include "forces/stress.cu"
#include "search/codes.cu"
#include "search/distances.cu"
#include "search/means.cu"
#include "search/refine.cu"
#include "search/route.cu"
#include "search/scan.cu"
#include "transfer.cu"

// This checks the kernels above, so it comes last.
#include "signatures.cuh"
