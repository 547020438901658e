//! An interrupted stage resumes to the very bytes of an uninterrupted one.

use std::os::unix::process::ExitStatusExt;

use crate::common::*;

on_each_device!(a_pipelines_layout_resumes, a_layout_from_files_resumes_though_its_output_is_deleted);

/// Returns enough iterations that a layout is still running after three interruptions.
fn iterations(dir: &Dir) -> usize {
    if dir.device == "cpu" { 3000 } else { 20_000 }
}

fn checkpoint(dir: &Dir) -> Option<Vec<u8>> {
    dir.leftovers().iter().find(|name| name.to_string_lossy().contains("checkpoint")).map(|name| dir.read(name))
}

/// Kills `command` once it has saved a periodic checkpoint. Then resumes it and interrupts it with each of the
/// `signals`, given by name and number, and finally lets it finish.
fn interrupt_and_finish(dir: &Dir, command: &str, stage: &str, signals: &[(&str, i32)]) {
    let mut job = dir.spawn(&format!("{command} --checkpoint-every 0s"));
    job.wait_for_line(&format!("{stage}: started"));
    job.wait_until(|| dir.leftovers().iter().any(|name| name.to_string_lossy().contains("checkpoint")));
    drop(job);
    for &(name, number) in signals {
        let earlier = checkpoint(dir);
        let mut job = dir.spawn(command);
        job.wait_for_line(&format!("{stage}: resuming"));
        job.signal(name);
        let outcome = job.finish();
        assert_eq!(outcome.status.signal(), Some(number), "{outcome:?}");
        assert_has(&outcome.stderr, &["the same command resumes"]);
        assert!(checkpoint(dir) != earlier);
    }
    assert_has(&dir.run(command).ok().stderr, &[&format!("{stage}: resuming")]);
    assert_eq!(dir.leftovers(), [] as [std::path::PathBuf; 0]);
}

fn a_pipelines_layout_resumes(dir: Dir) {
    let dir = dir.with_pipeline();
    let run = format!("run --set layout.iterations={}", iterations(&dir));
    dir.ok(&format!("{run} --store other --set output.dir=whole"));
    dir.ok("run --until project");
    interrupt_and_finish(&dir, &run, "layout", &[("INT", 2), ("TERM", 15)]);
    assert!(dir.read("out/pipeline/map.parquet") == dir.read("whole/map.parquet"));
}

fn a_layout_from_files_resumes_though_its_output_is_deleted(dir: Dir) {
    let dir = dir.with_pipeline();
    dir.ok(&format!("run --set layout.iterations={}", iterations(&dir)));
    let layout = "layout out/pipeline/weights.arrow --anchors out/pipeline/anchors.parquet -o m.parquet";
    interrupt_and_finish(
        &dir,
        &format!("{layout} --iterations {}", iterations(&dir)),
        "layout",
        &[("HUP", 1), ("USR1", 10)],
    );
    assert!(dir.read("m.parquet") == dir.read("out/pipeline/layout.parquet"));
}

#[test]
fn a_graph_resumes() {
    let dir = Dir::new();
    dir.blobs("a.npy", 20_000, 0);
    dir.ok("quantize a.npy -o c.arrow");
    let graph = "graph a.npy --centers c.arrow --probes 200";
    dir.ok(&format!("{graph} -o whole.arrow"));
    // With the least memory that suffices, the search runs in many batches, between which it can be interrupted.
    let refusal = dir.run(&format!("{graph} -o g.arrow --memory 1")).fails(2, &["needs ", " MiB"]).stderr;
    let need: f64 = refusal.split("needs ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    interrupt_and_finish(&dir, &format!("{graph} -o g.arrow --memory {:.2}M", need + 0.1), "graph", &[("TERM", 15)]);
    assert!(dir.read("g.arrow") == dir.read("whole.arrow"));
}

#[test]
fn a_checkpoint_that_is_damaged_or_from_other_settings_is_ignored() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    let layout = "layout out/pipeline/weights.arrow --anchors out/pipeline/anchors.parquet -o m.parquet --iterations";
    let leave_checkpoint = || {
        let mut job = dir.spawn(&format!("{layout} 1000000 --checkpoint-every 0s"));
        job.wait_until(|| dir.exists(".m.parquet.qvis-checkpoint"));
    };
    leave_checkpoint();
    assert!(!dir.run(&format!("{layout} 20")).ok().stderr.contains("resuming"));
    assert!(dir.read("m.parquet") == dir.read("out/pipeline/layout.parquet"));

    leave_checkpoint();
    dir.edit(".m.parquet.qvis-checkpoint", |bytes| bytes[3000] ^= 1);
    let damaged = checkpoint(&dir);
    let mut job = dir.spawn(&format!("{layout} 1000000 --checkpoint-every 0s"));
    job.wait_until(|| checkpoint(&dir) != damaged);
    job.signal("TERM");
    assert!(!job.finish().stderr.contains("resuming"));
}

#[test]
fn a_short_run_saves_no_checkpoint_and_embed_just_stops() {
    let dir = Dir::new().with_pipeline();
    assert!(!dir.run("run -v").ok().stderr.contains("checkpoint"));
    let mut job = dir.spawn("embed a.npy -o m.parquet --iterations 1000000");
    job.wait_for_line("layout: started");
    job.signal("INT");
    assert_eq!(job.finish().status.signal(), Some(2));
    assert!(dir.leftovers().is_empty() && !dir.exists("m.parquet"));
}
