//! `plot`: a map as an image or a page.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{options::Invocation, summary};
use crate::{
    error::{Result, invalid},
    files::{Output, Watched},
    input::{
        Selection, {self},
    },
    pipeline::Report,
    report::{
        Picture, {self},
    },
};

#[derive(Args)]
pub struct Plot {
    /// Any tool's map, or anchors; several, to set side by side; or snapshots, to animate
    #[arg(required = true, value_name = "MAP")]
    maps: Vec<PathBuf>,
    /// An image ending in .png, or a page ending in .html
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    options: report::Options,
}

impl Plot {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let Self { maps, output: path, options } = self;
        qvis.overrides.spec("plot", |_| false)?;
        let picture = Picture::of(&path);
        let picture = picture.ok_or_else(|| invalid!("end the name of {} with .png or .html", path.display()))?;
        options.check(picture)?;

        let labels = Selection { labels: options.color.clone(), ..Selection::default() };
        let mut inputs = maps.iter().map(|map| input::files(map)).collect::<Result<Vec<_>>>()?.concat();
        inputs.extend(input::side_files(&labels, Path::new("")).into_iter().chain(options.font.clone()));
        let output = Output::new(&path, &Watched::new(inputs)?)?;

        let session = &qvis.session;
        let (memory, note) = (session.host_memory(), |note: &str| session.progress.note(note));
        let plot = session.timeline.time("read", || report::Plot::read(&maps, picture, &options, memory, &note))?;
        session.timeline.time("draw", || output.write(|out| picture.write(&plot, &options, memory, out, &note)))?;
        summary::show(qvis, &Report { stages: Vec::new(), results: vec![path] }, None)
    }
}
