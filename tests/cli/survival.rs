//! Whatever happens, a run ends with the right map or a clear error, and an earlier result is unharmed.

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    process::Command,
    thread,
    time::Instant,
};

use crate::common::*;

const MAP: &str = "out/pipeline/map.parquet";

#[test]
fn sigkill_at_fifty_moments() {
    let dir = Dir::new().with_pipeline();
    let run = "run --checkpoint-every 1ms";
    dir.ok("run --set seed=1");
    let earlier = dir.read(MAP);
    let start = Instant::now();
    dir.ok(run);
    let duration = start.elapsed();
    let right = dir.read(MAP);

    for moment in 0..50 {
        dir.remove(".qvis");
        dir.write(MAP, &earlier);
        let job = dir.spawn(run);
        thread::sleep(duration.mul_f64(uniform(0, moment)));
        drop(job);
        assert!([&earlier, &right].contains(&&dir.read(MAP)), "moment {moment} left a broken map");
        dir.ok("run");
        assert!(dir.read(MAP) == right, "moment {moment} led to a wrong map");
        dir.ok("verify");
        dir.ok("gc");
        assert!(dir.leftovers().is_empty(), "moment {moment} left {:?}", dir.leftovers());
    }
}

/// A limit on the size of files fails writes part-way, as a full disk does, and needs no privileges.
#[test]
fn a_disk_that_fills() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    let earlier = dir.read(MAP);
    let limited = |blocks: usize, arguments: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"")]).arg(binary());
        Outcome::of(&mut dir.command_through(shell, arguments))
    };
    for blocks in [0, 1, 8, 300, 100] {
        limited(blocks, &format!("run --set seed={}", blocks + 1)).fails(1, &["cannot write", "too large"]);
        assert!(dir.read(MAP) == earlier && dir.leftovers().is_empty(), "with {blocks} blocks");
        dir.ok("verify");
    }
    limited(1, &format!("embed a.npy -o {MAP}")).fails(1, &["cannot write out/pipeline/map.parquet"]);
    limited(1, "quantize a.npy -o c.arrow").fails(1, &["cannot write c.arrow"]);
    assert!(dir.read(MAP) == earlier && dir.leftovers().is_empty() && !dir.exists("c.arrow"));
    assert!(!dir.ran("run --set seed=101").contains(&"quantize".into()));
}

#[test]
fn any_file_of_the_store_truncated_or_with_a_bit_flipped() {
    let dir = Dir::new().with_pipeline();
    // Together these runs read every object of the store back.
    let runs = ["run --force weights --force project", "run --force layout", "run --set input.carry="];
    dir.ok("run");
    let right = dir.read(MAP);
    let files = Vec::from_iter(
        ["objects", "recipes", "inputs", "runs"].iter().flat_map(|bucket| dir.files(format!(".qvis/v1/{bucket}"))),
    );
    assert_eq!(files.len(), 12);
    for (index, file) in files.iter().enumerate() {
        for truncate in [true, false] {
            dir.edit(file, |bytes| {
                let at = (uniform(2, index) * bytes.len() as f64) as usize;
                if truncate { bytes.truncate(at) } else { bytes[at] ^= 4 }
            });
            for run in runs.iter().rev() {
                dir.remove(MAP);
                dir.ok(run);
                assert!(dir.read(MAP) == right, "{}", file.display());
            }
            dir.ok("verify");
        }
    }
}

#[test]
fn eight_runs_at_once_with_gc_beside_them() {
    let dir = Dir::new().with_pipeline();
    // There are two runs of each pipeline, and two pipelines with each seed.
    let pipeline = |run: usize| format!("p{}", run % 4);
    for run in 0..4 {
        dir.write(pipeline(run) + ".toml", format!("seed = {}\n{PIPELINE}", run % 2));
    }
    let right = [0, 1].map(|seed| {
        dir.ok(&format!("run --set seed={seed}"));
        dir.read(MAP)
    });
    for _ in 0..3 {
        dir.remove(".qvis");
        dir.remove("out");
        dir.ok("run --until quantize --set seed=9");
        let mut jobs = Vec::from_iter((0..8).map(|run| dir.spawn(&format!("run {}.toml", pipeline(run)))));
        while jobs.iter_mut().any(|job| job.child.try_wait().unwrap().is_none()) {
            dir.ok("gc");
        }
        for (run, job) in jobs.into_iter().enumerate() {
            job.finish().ok();
            assert!(dir.read(format!("out/{}/map.parquet", pipeline(run))) == right[run % 2]);
            assert!(
                ["centers", "graph", "weights"]
                    .iter()
                    .all(|name| dir.exists(format!("out/{}/{name}.arrow", pipeline(run))))
            );
        }
        dir.ok("verify");
        assert!(dir.leftovers().is_empty());
    }
}

#[test]
fn read_only_folders() {
    let dir = Dir::new().with_pipeline();
    dir.ok("run");
    let earlier = dir.read(MAP);
    // Permissions do not bind root, so as root this runs a copy of qvis as the user nobody.
    let is_root = dir.path("a.npy").metadata().unwrap().uid() == 0;
    assert!(Command::new("cp").arg(binary()).arg(dir.path("qvis")).status().unwrap().success());
    let chmod = |mode: &str, folders: &[&str]| {
        let mut find = Command::new("find");
        find.args(folders).args(["-type", "d", "-exec", "chmod", mode, "{}", "+"]).current_dir(dir.path(""));
        Outcome::of(&mut find).ok();
    };
    let run = |arguments: &str| {
        let mut command = dir.command_through(Command::new(dir.path("qvis")), arguments);
        Outcome::of(if is_root { command.uid(65_534) } else { &mut command })
    };
    fs::set_permissions(dir.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    chmod("a+rX-w", &[".qvis", "out"]);
    run("run").ok();
    run("run --set layout.iterations=1000000").fails(1, &["cannot write to the store .qvis", "--store"]);
    run("embed a.npy -o out/m.parquet --iterations 1000000")
        .fails(1, &["cannot write out/m.parquet", "Permission denied"]);
    chmod("a+w", &[".qvis"]);
    run("run --set layout.iterations=1000000").fails(1, &["cannot write out/pipeline/map.parquet"]);
    chmod("u+w", &["out"]);
    assert!(dir.read(MAP) == earlier && dir.leftovers().is_empty());
}

#[test]
fn an_input_that_changes_during_a_run_publishes_nothing() {
    let dir = Dir::new().with_pipeline();
    for command in ["run --set layout.iterations=3000", "embed a.npy -o m.parquet --iterations 3000"] {
        let mut job = dir.spawn(command);
        job.wait_for_line("layout: started");
        job.signal("STOP");
        dir.blobs("a.npy", 500, command.len() as u64);
        job.signal("CONT");
        job.finish().fails(2, &["a.npy changed"]);
    }
    assert!(!dir.exists(MAP) && !dir.exists("m.parquet") && dir.leftovers().is_empty());
    assert!(dir.files(".qvis/v1/objects").len() < 5);
}

#[test]
fn an_input_cut_short_while_it_is_mapped_is_named() {
    let dir = Dir::new();
    dir.blobs("a.npy", 100_000, 0);
    let mut job = dir.spawn("embed a.npy -o m.parquet --set quantize.rounds=30");
    job.wait_for_line("quantize: started");
    dir.write("a.npy", "");
    job.finish().fails(2, &["changed while qvis was using it"]);
    assert_eq!(dir.files("").len(), 1);
}
