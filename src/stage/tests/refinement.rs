//! Rounds of neighbours' neighbours, against brute force.

use super::{maps::interrupted, neighbors::recall, *};

on_each_device!(
    a_round_finds_what_its_definition_says,
    refining_reaches_the_recall_with_fewer_probes,
    refining_gives_the_same_bytes_however_it_is_divided,
    scalar_codes_rule_out_no_neighbor,
    rows_that_are_short_or_copies_are_refined_too,
);

/// Rows that have few dimensions of their own, but too many for the lists alone.
fn job(rows: usize, choose: impl FnOnce(&mut GraphSettings)) -> (Matrix<f32>, Job) {
    let data = blobs(rows, 14, 1, 0.0);
    let job = Job::new(&data, |settings| {
        settings.graph.index = Some(Index::Ivf);
        choose(&mut settings.graph);
    });
    (data, job)
}

fn a_round_finds_what_its_definition_says(context: &Context) {
    let search = |rounds| job(4000, |graph| (graph.probes, graph.k, graph.rounds) = (Some(4), Some(12), Some(rounds)));
    let data = search(0).0;
    let [before, after, twice] = [0, 1, 2].map(|rounds| search(rounds).1.graph(context));
    // The reverse links add further candidates, so the result is at least as good as the forward ones make it.
    for row in 0..4000 {
        let near = before.neighbors.row(row);
        let mut hops = Vec::from_iter(near.iter().flat_map(|&id| before.neighbors.row(id as usize)).chain(near));
        hops.sort_unstable();
        hops.dedup();
        hops.retain(|&&id| id as usize != row);
        let mut reachable = Vec::from_iter(hops.iter().map(|&&id| distance(data.row(row), data.row(id as usize))));
        reachable.sort_by(f64::total_cmp);
        assert!(after.distances.row(row).iter().zip(reachable).all(|(&found, best)| f64::from(found) < 1.005 * best));
    }
    let recalls = [&before, &after, &twice].map(|graph| recall(&data, graph, 5e-3, distance));
    assert!(recalls[1] > recalls[0] + 0.2 && recalls[2] > recalls[1] + 0.05, "{recalls:?}");
    assert!((twice.search.recall - recalls[2]).abs() < 0.04, "{:?} for {recalls:?}", twice.search);
}

fn refining_reaches_the_recall_with_fewer_probes(context: &Context) {
    for k in [32, 100] {
        let search =
            |rounds| job(12_000, |graph| (graph.recall, graph.k, graph.rounds) = (Some(0.97), Some(k), Some(rounds)));
        let [plain, refined] = [0, 1].map(|rounds| search(rounds).1.graph(context));
        let found = recall(&search(0).0, &refined, 2e-3, distance);
        assert!(found >= 0.97 && (found - refined.search.recall).abs() < 0.02, "{found}: {:?}", refined.search);
        assert!(3 * refined.search.probes < 2 * plain.search.probes, "{:?} {:?}", refined.search, plain.search);
    }
}

fn refining_gives_the_same_bytes_however_it_is_divided(context: &Context) {
    // With so few neighbours a round gains little, so further lists are searched before it.
    let data = blobs(6000, 200, 1, 0.0);
    let job = Job::new(&data, |settings| {
        (settings.graph.index, settings.quantize.centers) = (Some(Index::Ivf), Some(30));
        (settings.graph.k, settings.graph.recall, settings.graph.rounds) = (Some(8), Some(0.7), Some(2));
    });
    let (centers, whole) = (job.centers(context), job.graph(context));
    assert!(recall(&data, &whole, 5e-3, distance) > 0.7 && whole.search.probes > 2, "{:?}", whole.search);
    let part = |context: &Context, rows| graph(context, &job.vectors, &centers, &job.settings.graph, rows);

    // The vectors take 4.8 MB and the links 1.2 MB. The lesser room holds neither, and the greater only the links.
    for room in [3 << 20, 4500 << 10] {
        let small = context.backend.with_room(room);
        let small = Context { backend: &small, monitor: &(), memory: room + (2 << 20) };
        assert!(part(&small, 0..6000).unwrap() == whole);
        assert!(room < 4 << 20 || interrupted(&small, |context| part(context, 0..6000)) == whole);
    }
    assert!(interrupted(context, |context| part(context, 0..6000)) == whole);
    let watched = context.backend.with_watchdog();
    let shard = part(&Context { backend: &watched, ..*context }, 4001..4500).unwrap();
    assert_eq!(shard.neighbors.values()[..], whole.neighbors.values()[4001 * 8..4500 * 8]);
    assert_eq!(shard.distances.values()[..], whole.distances.values()[4001 * 8..4500 * 8]);
    assert_eq!(shard.centers.values()[..], whole.centers.values()[4001 * 5..4500 * 5]);
    assert_eq!(shard.search, whole.search);
}

/// Rows that are streamed get no codes. These clusters range from tiny to wide, and from near the origin to far from
/// it.
fn scalar_codes_rule_out_no_neighbor(context: &Context) {
    let value = |at: usize| {
        let (cluster, axis) = (at / 200 % 12, at % 200);
        let (width, offset) = (10f32.powi(cluster as i32 % 4 * 2 - 5), 10f32.powi(cluster as i32 % 3 * 2 - 3));
        // One coordinate that dwarfs the others makes their codes coarse.
        offset * noise(1)(cluster * 200 + axis) + width * noise(2)(at) * if axis == cluster { 30.0 } else { 1.0 }
    };
    let job = Job::new(&Matrix::new(Vec::from_iter((0..6000 * 200).map(value)), 200), |settings| {
        (settings.quantize.centers, settings.graph.k) = (Some(100), Some(8));
        (settings.graph.probes, settings.graph.rounds) = (Some(1), Some(1));
    });
    let small = context.backend.with_room(4500 << 10);
    let small = Context { backend: &small, monitor: &(), memory: 6500 << 10 };
    assert!(
        graph(&small, &job.vectors, &job.centers(context), &job.settings.graph, 0..6000).unwrap() == job.graph(context)
    );
}

fn rows_that_are_short_or_copies_are_refined_too(context: &Context) {
    let distinct = blobs(600, 5, 40, 9.0);
    let data = distinct.take(&Vec::from_iter((0..1500).map(|row| if row < 600 { row } else { 7 })));
    let job = Job::new(&data, |settings| {
        (settings.quantize.centers, settings.graph.probes, settings.graph.rounds) = (Some(100), Some(1), Some(1));
    });
    assert!(recall(&data, &job.graph(context), 5e-3, distance) > 0.9);
}
