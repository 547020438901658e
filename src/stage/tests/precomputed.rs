//! Neighbours that another program found.

use super::*;

on_each_device!(each_way_of_giving_the_true_neighbors_makes_the_true_graph, other_distances_stand, bad_rows_are_named);

const ROWS: usize = 300;
const K: usize = 6;

struct Case {
    job: Job,
    centers: Centers,
    truth: Graph,
}

impl Case {
    fn new(context: &Context) -> Self {
        let job = Job::new(&blobs(ROWS, 20, 3, 2.0), |settings| settings.graph.k = Some(K));
        Self { centers: job.centers(context), truth: job.graph(context), job }
    }

    /// Each row and then its true neighbours, as `change(row, place, id, distance)` leaves them.
    fn given(&self, change: impl Fn(usize, usize, f32, f32) -> (f32, f32)) -> PrecomputedNeighbors {
        let entry = |at: usize| match (at / (K + 1), at % (K + 1)) {
            (row, 0) => change(row, 0, row as f32, 0.0),
            (row, place) => change(
                row,
                place,
                self.truth.neighbors.row(row)[place - 1] as f32,
                self.truth.distances.row(row)[place - 1],
            ),
        };
        let (ids, distances): (Vec<_>, Vec<_>) = (0..ROWS * (K + 1)).map(entry).unzip();
        PrecomputedNeighbors {
            ids: Matrix::new(ids, K + 1).into(),
            distances: Some(Matrix::new(distances, K + 1).into()),
        }
    }

    fn adopt(&self, context: &Context, given: &PrecomputedNeighbors, rows: Range<usize>) -> Result<Graph> {
        let mut settings = self.job.settings.clone();
        (settings.graph.index, settings.graph.recall) = (Some(Index::Ivf), Some(1.0));
        let operands = operands(Some(&self.job.vectors), [self.centers.clone().into()]);
        make(context, &settings, 0, Operands { neighbors: Some(given.clone()), shard: Some(rows), ..operands })
    }
}

fn each_way_of_giving_the_true_neighbors_makes_the_true_graph(context: &Context) {
    let case = Case::new(context);
    let plain = || case.given(|_, _, id, distance| (id, distance));
    let ways = [
        ("distances", plain()),
        ("squares", case.given(|_, _, id, distance| (id, distance * distance))),
        ("similarities", case.given(|_, _, id, distance| (id, 5.0 - distance))),
        ("ids alone", PrecomputedNeighbors { distances: None, ..plain() }),
        (
            "gaps",
            case.given(
                |row, place, id, distance| {
                    if row % 50 == 7 && place > 3 { (-1.0, f32::INFINITY) } else { (id, distance) }
                },
            ),
        ),
    ];
    for (name, given) in ways {
        let graph = case.adopt(context, &given, 0..ROWS).unwrap();
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 2e-3 * b;
        assert!(given.k() == K && graph.neighbors == case.truth.neighbors && graph.search.recall > 0.98, "{name}");
        assert!(graph.distances.values().iter().zip(case.truth.distances.values()).all(is_close), "{name}");
        assert!(
            graph.center_distances.values().iter().zip(case.truth.center_distances.values()).all(is_close),
            "{name}"
        );

        let shard = case.adopt(context, &given, 100..160).unwrap();
        assert_eq!(shard.distances.values()[..], graph.distances.values()[100 * K..160 * K]);
        assert!(shard.search == graph.search && shard.centers.row(0) == graph.centers.row(100));
    }
}

fn other_distances_stand(context: &Context) {
    let case = Case::new(context);
    let given =
        case.given(|row, place, _, _| (((row + place) % ROWS) as f32, [0.0, 2.0, 1.0, 3.0, 4.0, 5.0, 6.0][place]));
    let graph = case.adopt(context, &given, 0..ROWS).unwrap();
    assert_eq!(graph.neighbors.row(10), [12, 11, 13, 14, 15, 16]);
    assert!(graph.distances.row(10) == [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] && graph.search.recall < 0.1);
}

fn bad_rows_are_named(context: &Context) {
    let case = Case::new(context);
    let twice = case.truth.neighbors.row(41)[0] as f32;
    let faults = [
        (Some(300.0), 1.0, "names 300, but"),
        (Some(-2.0), 1.0, "names -2, but"),
        (Some(1.5), 1.0, "names 1.5, but"),
        (Some(twice), 1.0, "twice"),
        (None, f32::NAN, "distance NaN"),
        (None, -3.0, "negative distance -3"),
    ];
    for (bad_id, bad, words) in faults {
        let given = case.given(
            |row, place, id, distance| {
                if (row, place) == (41, 3) { (bad_id.unwrap_or(id), bad) } else { (id, distance) }
            },
        );
        let error = case.adopt(context, &given, 0..ROWS).unwrap_err().to_string();
        assert!(error.contains("row 41") && error.contains(words), "{error}");
    }
}
