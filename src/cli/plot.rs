//! `plot`: a map as an image or a page.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{options::Invocation, summary};
use crate::{
    commands::CommandReport,
    error::{Result, invalid},
    files::{Output, WatchedFiles},
    input::{self, Selection},
    report::{self, Picture},
    timing::timed,
};

#[derive(Args)]
pub struct PlotCommand {
    /// Any tool's map, or anchors; several, to set side by side; or snapshots, to animate
    #[arg(required = true, value_name = "MAP")]
    maps: Vec<PathBuf>,
    /// An image ending in .png, or a page ending in .html
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    options: report::PlotOptions,
}

impl PlotCommand {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let Self { maps, output: path, options } = self;
        // No setting bears on a plot, so this refuses any `--set`.
        qvis.overrides.spec("plot", |_| false)?;
        let picture = Picture::of(&path);
        let picture = picture.ok_or_else(|| invalid!("end the name of {} with .png or .html", path.display()))?;
        options.check(picture)?;

        let labels = Selection { labels: options.color.clone(), ..Selection::default() };
        let mut inputs = maps.iter().map(|map| input::files(map)).collect::<Result<Vec<_>>>()?.concat();
        inputs.extend(input::side_files(&labels, Path::new("")).into_iter().chain(options.font.clone()));
        let output = Output::new(&path, &WatchedFiles::new(inputs)?)?;

        let engine = &qvis.engine;
        let memory = engine.host_memory();
        let note = |note: &str| engine.note(note);
        let plot = timed("read", || report::Plot::read(&maps, picture, &options, memory, &note))?;
        timed("draw", || output.write(|out| picture.write(&plot, &options, memory, out, &note)))?;
        summary::show(qvis, &CommandReport::of_file(path), None)
    }
}
