//! Every kernel, with the one struct that it takes.
//!
//! The structs are declared only here. A test writes them as C++ in `kernels/arguments.cuh`, along with assertions on
//! each field's offset and each kernel's signature, which nvcc checks when the kernels are built.

use bytemuck::Zeroable;

use super::kernel::{ConstPointer, Kernel, MutPointer};
use crate::device::{Blur, Bounds, CenterWeight, ClusterGradient, MiniBatch, NegativeSample, Packet, Step};

/// Declares structs, each followed by the kernels that take it. A pair of kernels is for 2D and for 3D.
macro_rules! arguments {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident { $($(#[$field_attribute:meta])* $field:ident: $kind:ty,)* }
        $(const $constant:ident = $kernels:tt;)*
    )*) => {
        $(
            $(#[$attribute])*
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name { $($(#[$field_attribute])* pub $field: $kind,)* }
            $(kernels!($constant: $name = $kernels);)*
        )*

        /// Calls a macro with every struct, its fields and its kernels.
        #[cfg(test)]
        macro_rules! with_all_arguments {
            ($call:ident) => { $call! { $($name { $($field),* } [$($constant),*])* } };
        }
        #[cfg(test)]
        pub(super) use with_all_arguments;
    };
}

macro_rules! kernels {
    ($constant:ident: $name:ident = [$flat:literal, $solid:literal]) => {
        // SAFETY: nvcc checks the signatures.
        pub const $constant: [Kernel<$name>; 2] = unsafe { [Kernel::named($flat), Kernel::named($solid)] };
    };
    ($constant:ident: $name:ident = $kernel:literal) => {
        // SAFETY: nvcc checks the signature.
        pub const $constant: Kernel<$name> = unsafe { Kernel::named($kernel) };
    };
}

/// A pyramid has at most this many blurs, and one slot more that marks their end.
pub const MOST_SLOTS: usize = 28;

arguments! {
    struct TakeColumnsArguments {
        matrix: ConstPointer<u32>,
        out: MutPointer<u32>,
        /// These three count 32-bit words: of a row, of its part that is taken, and of all that is taken.
        stride: u32,
        columns: u32,
        words: u32,
    }
    const TAKE_COLUMNS = "take_columns";

    struct TakeRowsArguments {
        matrix: ConstPointer<u32>,
        rows: ConstPointer<u32>,
        out: MutPointer<u32>,
        count: u32,
        /// How many 32-bit words a row has.
        words: u32,
    }
    const TAKE_ROWS = "take_rows";

    #[derive(Default)]
    struct ScanArguments {
        queries: ConstPointer<f32>,
        candidates: ConstPointer<f32>,
        /// These are residuals in half precision: of each block's queries, and of the candidates from `first_place` on.
        narrow_queries: MutPointer<u16>,
        narrow_candidates: MutPointer<u16>,
        /// This is −|x|² / 2 for each of those candidates.
        biases: MutPointer<f32>,
        /// With no route this and the next five are null, and every query meets every candidate.
        centers: ConstPointer<f32>,
        list_offsets: ConstPointer<u32>,
        members: ConstPointer<u32>,
        visitor_offsets: ConstPointer<u32>,
        visitors: ConstPointer<u32>,
        tile_offsets: ConstPointer<u32>,
        keys: MutPointer<u64>,
        /// Each query has a lock where other blocks may merge into the same keys. Otherwise this is null.
        locks: MutPointer<u32>,
        /// The blocks take their tasks by this counter.
        next_task: MutPointer<u32>,
        query_count: u32,
        /// How many rows `narrow_candidates` has room for.
        narrow_rows: u32,
        lists: u32,
        width: u32,
        k: u32,
        key_stride: u32,
        first_candidate: u32,
        first_query: u32,
        /// A launch does only some places of the lists, some tiles of queries, and some shares of each list's
        /// candidates.
        first_place: u32,
        end_place: u32,
        first_tile: u32,
        tiles: u32,
        first_share: u32,
        shares: u32,
        share_rows: u32,
        tolerance: f32,
    }
    const NARROW_CANDIDATES = "narrow_candidates";
    const SCAN = "scan";

    #[derive(Default)]
    struct LinkArguments {
        keys: ConstPointer<u64>,
        links: MutPointer<u32>,
        rows: u32,
        k: u32,
        key_stride: u32,
    }
    const LINK_FORWARD = "link_forward";
    const LINK_BACK = "link_back";

    struct ScalarCodesArguments {
        rows: ConstPointer<f32>,
        codes: MutPointer<u32>,
        count: u32,
        width: u32,
        words: u32,
    }
    const SCALAR_CODES = "scalar_codes";

    struct RefineArguments {
        queries: ConstPointer<f32>,
        candidates: ConstPointer<f32>,
        /// These are the candidates' scalar codes, or null.
        codes: ConstPointer<u32>,
        /// This has each block's query.
        order: ConstPointer<u32>,
        starts: ConstPointer<u32>,
        links: ConstPointer<u32>,
        assignment: ConstPointer<u32>,
        probes: ConstPointer<u64>,
        keys: MutPointer<u64>,
        first_candidate: u32,
        candidate_count: u32,
        width: u32,
        code_words: u32,
        nprobe: u32,
        probe_stride: u32,
        k: u32,
        key_stride: u32,
    }
    const REFINE = "refine";

    struct RouteVisitorsArguments {
        probes: ConstPointer<u64>,
        cursors: MutPointer<u32>,
        /// Where this is null, the visitors are only counted.
        visitors: MutPointer<u32>,
        pairs: u64,
        stride: u32,
        first_rank: u32,
        ranks: u32,
    }
    const ROUTE_VISITORS = "route_visitors";

    struct RouteOffsetsArguments {
        cursors: MutPointer<u32>,
        visitor_offsets: MutPointer<u32>,
        tile_offsets: MutPointer<u32>,
        lists: u32,
        tile: u32,
    }
    const ROUTE_OFFSETS = "route_offsets";

    struct DistancesArguments {
        from: ConstPointer<f32>,
        to: ConstPointer<f32>,
        out: MutPointer<f32>,
        from_rows: u32,
        to_rows: u32,
        width: u32,
        out_width: u32,
    }
    const DISTANCES = "distances";

    struct CodesArguments {
        rows: MutPointer<f32>,
        codes: MutPointer<u8>,
        centers: ConstPointer<f32>,
        codewords: ConstPointer<f32>,
        assignment: ConstPointer<u32>,
        count: u32,
        width: u32,
        dimension: u32,
        subspaces: u32,
        codeword_count: u32,
    }
    const ENCODE = "encode";
    const DECODE = "decode";

    struct MeansArguments {
        rows: ConstPointer<f32>,
        offsets: ConstPointer<u32>,
        members: ConstPointer<u32>,
        out: MutPointer<f32>,
        width: u32,
        /// How many columns a block takes, which is a power of two.
        columns: u32,
    }
    const MEANS = "means";

    struct CalibrateArguments {
        /// The distances, which are replaced by the probabilities.
        matrix: MutPointer<f32>,
        rows: u64,
        k: u32,
        squared: u32,
        perplexity: f32,
        most_steps: u32,
        tolerance: f32,
        most_log_beta: f32,
    }
    const CALIBRATE = "calibrate";

    #[derive(Default)]
    struct SymmetrizeArguments {
        neighbors: ConstPointer<u32>,
        probabilities: ConstPointer<f32>,
        /// How many one-way edges lead to each row.
        reverse_edges: MutPointer<u32>,
        /// The result's offsets and entries, for the `count` rows from `first_row` on.
        offsets: ConstPointer<i64>,
        entries: MutPointer<u64>,
        /// The rows to sort. Where this is null, they are all that have at most `most` reverse edges.
        hubs: ConstPointer<u32>,
        rows: u64,
        k: u32,
        first_row: u32,
        count: u32,
        most: u32,
    }
    const COUNT_REVERSE_EDGES = "count_reverse_edges";
    const SCATTER_EDGES = "scatter_edges";
    const SORT_REVERSE_EDGES = "sort_reverse_edges";

    struct PackArguments {
        /// These three are CSR for the `count` rows from `first_row` on.
        offsets: ConstPointer<i64>,
        columns: ConstPointer<u32>,
        /// These are bfloat16.
        weights: ConstPointer<u16>,
        ranks: ConstPointer<u32>,
        /// Where each point's packets begin.
        starts: ConstPointer<u64>,
        packets: MutPointer<Packet>,
        first_row: u32,
        count: u32,
    }
    const PACK_EDGES = "pack_edges";

    /// The fields are those of [`crate::device::Points`].
    struct PointsArguments {
        positions: MutPointer<f32>,
        velocities: MutPointer<f32>,
        attraction: MutPointer<f32>,
        stiffness: MutPointer<f32>,
        repulsion: MutPointer<f32>,
        stress_gradient: MutPointer<f32>,
        /// This is null unless the optimiser has gains.
        gains: MutPointer<f32>,
        normalizer: MutPointer<i64>,
        normalizer_unit: f32,
        dof: f32,
        count: u32,
        batch: MiniBatch,
    }
    const PAIRS = ["pairs_2d", "pairs_3d"];

    struct AttractArguments {
        points: PointsArguments,
        offsets: ConstPointer<u64>,
        packets: ConstPointer<Packet>,
        hubs: ConstPointer<u32>,
        hub_count: u32,
        hub_packets: u32,
        block_points: u32,
        strength: f32,
    }
    const ATTRACT = ["attract_2d", "attract_3d"];

    struct CentersArguments {
        points: PointsArguments,
        /// Each point has `width` of these.
        center_weights: ConstPointer<CenterWeight>,
        /// The centers' positions.
        centers: ConstPointer<f32>,
        width: u32,
        strength: f32,
    }
    const ATTRACT_TO_CENTERS = ["attract_to_centers_2d", "attract_to_centers_3d"];

    struct NeighborsArguments {
        points: PointsArguments,
        offsets: ConstPointer<u64>,
        packets: ConstPointer<Packet>,
        weight: f32,
    }
    const REPEL_NEIGHBORS = ["neighbors_2d", "neighbors_3d"];

    struct SampledArguments {
        points: PointsArguments,
        /// The positions in the order of the samples. They go on into a second round, as far as any sample reaches.
        pool: MutPointer<f32>,
        sample: NegativeSample,
        weight: f32,
        pool_rows: u32,
        /// A launch may do only the points from this one on, which is the first of a block.
        first_point: u64,
    }
    const FILL_POOL = ["fill_pool_2d", "fill_pool_3d"];
    const SAMPLED = ["sampled_2d", "sampled_3d"];

    struct FieldArguments {
        points: PointsArguments,
        charges: MutPointer<u64>,
        potentials: ConstPointer<f32>,
        origin: [f32; 3],
        inverse_cell: f32,
        nodes: [i32; 3],
        own_term: f32,
    }
    const SPREAD = ["spread_2d", "spread_3d"];
    const READ_BACK = ["read_back_2d", "read_back_3d"];

    struct SettleArguments {
        charges: MutPointer<u64>,
        out: MutPointer<f32>,
        nodes: u32,
    }
    const SETTLE_CHARGES = "settle_charges";

    /// Where one blur's nodes are in a pyramid's buffer.
    #[derive(Zeroable)]
    struct PyramidSlot {
        start: u32,
        nodes: [i32; 3],
        blur: Blur,
    }

    struct PyramidArguments {
        from: ConstPointer<f32>,
        to: MutPointer<f32>,
        /// The slots to fill, going down or up. For a blur, `first` is the axis.
        first: u32,
        last: u32,
        /// The one after the last has only its start.
        slots: [PyramidSlot; MOST_SLOTS],
    }
    const COARSEN = ["coarsen_2d", "coarsen_3d"];
    const REFINE_LEVELS = ["refine_levels_2d", "refine_levels_3d"];
    const BLUR = "blur";

    struct StressArguments {
        distances: ConstPointer<f32>,
        clusters: ConstPointer<f32>,
        out: MutPointer<f32>,
        count: u32,
        width: u32,
    }
    const STRESS = "stress";

    struct ShareStressArguments {
        points: PointsArguments,
        /// Each point has `width` of these.
        center_weights: ConstPointer<CenterWeight>,
        clusters: ConstPointer<ClusterGradient>,
        width: u32,
        falloff: f32,
    }
    const SHARE_STRESS = ["share_stress_2d", "share_stress_3d"];

    struct StepArguments {
        points: PointsArguments,
        step: Step,
    }
    const STEP = ["step_2d", "step_3d"];

    struct BoundArguments {
        positions: ConstPointer<f32>,
        /// Each block writes the box around its own points.
        boxes: MutPointer<Bounds>,
        count: u32,
    }
    const BOUND = ["bound_2d", "bound_3d"];
}
