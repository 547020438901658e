//! A scratch folder to run qvis in, and assertions on the outcome of a run.
//!
//! `QVIS_BIN` names another binary to test. Repository files are found from the working folder.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::{Child, ChildStderr, Command, ExitStatus, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use arrow_array::RecordBatch;
use arrow_ipc::reader::FileReader;
use npyz::WriterBuilder;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;
use tempfile::TempDir;

pub const STAGES: [&str; 5] = ["quantize", "graph", "weights", "project", "layout"];

/// The columns of [`Dir::table`] in their natural order.
pub const IN_ORDER: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// This pipeline has few iterations and no scores, since these tests are about files and not about the map.
pub const PIPELINE: &str =
    "output.scores = false\n[input]\npath = 'a.npy'\n[project]\niterations = 20\n[layout]\niterations = 20\n";

pub fn binary() -> PathBuf {
    path::absolute(env::var_os("QVIS_BIN").unwrap_or(env!("CARGO_BIN_EXE_qvis").into())).unwrap()
}

/// Returns the absolute path of a file of the repository.
pub fn repository(path: &str) -> PathBuf {
    path::absolute(path).unwrap()
}

/// Makes the tests `name::cpu` and `name::cuda` from a function that takes a [`Dir`].
macro_rules! on_each_device {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn cpu() {
                super::$name($crate::common::Dir::new());
            }

            #[test]
            fn cuda() {
                $crate::common::Dir::on_gpu(module_path!()).map(super::$name);
            }
        }
    )*};
}
pub(crate) use on_each_device;

/// A temporary working folder, with the device that commands run on there.
pub struct Dir {
    folder: TempDir,
    pub device: &'static str,
}

impl Dir {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), device: "cpu" }
    }

    /// Returns a folder whose commands run on the GPU. Without a GPU it reports the `test` as skipped and returns
    /// `None`, or panics if `QVIS_REQUIRE_GPU` is set.
    pub fn on_gpu(test: &str) -> Option<Self> {
        static DOCTOR: LazyLock<Value> = LazyLock::new(|| Dir::new().json("doctor"));
        if DOCTOR["gpus"][0].is_object() && DOCTOR["gpus"][0]["problem"].is_null() {
            return Some(Self { device: "cuda", ..Self::new() });
        }
        assert!(env::var_os("QVIS_REQUIRE_GPU").is_none(), "no usable GPU: {}", *DOCTOR);
        // This writes directly, since the test harness hides the output of `eprintln!`.
        io::stderr().write_all(format!("skipped, for want of a GPU: {test}::cuda\n").as_bytes()).unwrap();
        None
    }

    /// Adds `a.npy` and [`PIPELINE`] as `pipeline.toml`.
    pub fn with_pipeline(self) -> Self {
        self.blobs("a.npy", 500, 0);
        self.write("pipeline.toml", PIPELINE);
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn exists(&self, name: impl AsRef<Path>) -> bool {
        self.path(name).exists()
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(&name)).unwrap_or_else(|error| panic!("{}: {error}", name.as_ref().display()))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Edits a file in place, even a read-only one.
    pub fn edit(&self, name: impl AsRef<Path>, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(&name);
        change(&mut bytes);
        fs::set_permissions(self.path(&name), fs::Permissions::from_mode(0o644)).unwrap();
        self.write(name, bytes);
    }

    pub fn remove(&self, name: impl AsRef<Path>) {
        fs::remove_file(self.path(&name)).or_else(|_| fs::remove_dir_all(self.path(&name))).unwrap();
    }

    /// Lists every file and link below a folder, sorted by path.
    pub fn files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.path(&folder)).into_iter().flatten().flatten() {
            let name = folder.as_ref().join(entry.file_name());
            files.extend(if entry.file_type().is_ok_and(|kind| kind.is_dir()) { self.files(name) } else { vec![name] });
        }
        files.sort();
        files
    }

    /// Lists the temporary files and checkpoints anywhere in the folder.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        let is_leftover =
            |name: &PathBuf| ["checkpoint", ".tmp"].iter().any(|part| name.to_string_lossy().contains(part));
        self.files("").into_iter().filter(is_leftover).collect()
    }

    pub fn npy(&self, name: &str, values: &[f32], dimension: usize) {
        let shape = [(values.len() / dimension) as u64, dimension as u64];
        let mut bytes = Vec::new();
        let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(&mut bytes).begin_nd().unwrap();
        writer.extend(values.iter().copied()).unwrap();
        writer.finish().unwrap();
        self.write(name, bytes);
    }

    /// Writes five clusters in 8 dimensions as an .npy file. Row `i` is in cluster `i % 5`.
    pub fn blobs(&self, name: &str, rows: usize, seed: u64) {
        let value = |at: usize| 6.0 * f32::from(at / 8 % 5 == at % 8) + uniform(seed, at) as f32;
        self.npy(name, &Vec::from_iter((0..rows * 8).map(value)), 8);
    }

    /// Writes these `rows` of [`Self::blobs`] as CSV, with an `id` and then the features `a` to `h` in the order of
    /// `columns`.
    pub fn table(&self, name: &str, rows: impl IntoIterator<Item = usize>, columns: [usize; 8]) {
        let value =
            |row: usize, column: usize| 6.0 * f32::from(row % 5 == column) + uniform(0, 8 * row + column) as f32;
        let line = |row: usize| format!("r{row},{}\n", columns.map(|column| value(row, column).to_string()).join(","));
        let header = format!("id,{}\n", columns.map(|column| char::from(b'a' + column as u8).to_string()).join(","));
        self.write(name, String::from_iter([header].into_iter().chain(rows.into_iter().map(line))));
    }

    /// Copies a text file, with the lines below its header in reverse order.
    pub fn reverse(&self, name: &str, to: &str) {
        let text = self.text(name);
        let (header, rows) = text.split_once('\n').unwrap();
        self.write(
            to,
            String::from_iter([header].into_iter().chain(rows.lines().rev()).map(|line| format!("{line}\n"))),
        );
    }

    pub fn parquet(&self, name: &str) -> RecordBatch {
        let file = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(self.path(name)).unwrap()).unwrap();
        file.with_batch_size(1 << 24).build().unwrap().next().unwrap().unwrap()
    }

    pub fn arrow(&self, name: &str) -> RecordBatch {
        FileReader::try_new(io::Cursor::new(self.read(name)), None).unwrap().next().unwrap().unwrap()
    }

    /// Makes a command that runs qvis in this folder. The `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_through(Command::new(binary()), arguments)
    }

    /// Does the same through another `program`, which must pass its arguments on to qvis.
    pub fn command_through(&self, mut program: Command, arguments: &str) -> Command {
        program.current_dir(self.path("")).env_remove("QVIS_STORE").env("OMP_NUM_THREADS", "2");
        if !arguments.contains("--device ") {
            program.args(["--device", self.device]);
        }
        program.args(arguments.split_whitespace()).stdin(Stdio::null());
        program
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments).ok().stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// Runs a command, and returns the stages that it computed. Those of a variant are named as in `long/layout`.
    #[track_caller]
    pub fn ran(&self, arguments: &str) -> Vec<String> {
        let name =
            |stage: &Value| Vec::from_iter(["variant", "stage"].iter().filter_map(|key| stage[key].as_str())).join("/");
        self.json(arguments)["stages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|stage| stage["ran"] == true)
            .map(name)
            .collect()
    }

    /// Asserts that a command ends with status 2 and a message with these `words`, and adds or removes no file outside
    /// the store.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, words: &[&str]) {
        let outside_store = || Vec::from_iter(self.files("").into_iter().filter(|file| !file.starts_with(".qvis")));
        let before = outside_store();
        self.run(arguments).fails(2, words);
        assert_eq!(outside_store(), before);
    }

    pub fn spawn(&self, arguments: &str) -> Process {
        let mut child = self.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        Process { stderr: BufReader::new(child.stderr.take().unwrap()), child }
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status.success(), "{}: {}", self.status, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) -> Self {
        assert_eq!(self.status.code(), Some(status), "{}", self.stderr);
        assert_has(&self.stderr, words);
        self
    }
}

/// A qvis process in the background. Dropping it kills the process with SIGKILL.
pub struct Process {
    pub child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Process {
    #[track_caller]
    pub fn wait_for_line(&mut self, words: &str) {
        let mut lines = (&mut self.stderr).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains(words)), "qvis ended without saying `{words}`");
    }

    #[track_caller]
    pub fn wait_until(&mut self, condition: impl Fn() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(self.child.try_wait().unwrap().is_none() && start.elapsed().as_secs() < 120, "it never happened");
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Sends the signal with this `name`, such as `TERM`.
    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    /// Waits for the end. The outcome has only the part of standard error that [`Self::wait_for_line`] has not read.
    pub fn finish(mut self) -> Outcome {
        let mut stderr = String::new();
        self.stderr.read_to_string(&mut stderr).unwrap();
        Outcome { status: self.child.wait().unwrap(), stdout: String::new(), stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in:\n{text}");
    }
}

/// Returns a pseudo-random number from 0 to 1 that depends only on the arguments.
pub fn uniform(seed: u64, index: usize) -> f64 {
    let hash = blake3::hash(bytemuck::bytes_of(&[seed, index as u64]));
    f64::from(u32::from_le_bytes(hash.as_bytes()[..4].try_into().unwrap())) / f64::from(u32::MAX)
}
