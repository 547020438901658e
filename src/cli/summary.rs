//! The table that ends a run.

use std::{
    collections::BTreeSet,
    path::{Component, Path},
};

use serde_json::{Map, Value, json};

use super::{options::Invocation, print, timeline::Span};
use crate::{commands::CommandReport, engine::StageReport, error::Result, files::relative, store::Store};

/// The spans that a run may wait for besides its stages. The JSON lists each of them, even if it took no time.
const WAITS: [&str; 5] = ["input", "load", "device", "export", "writes"];

/// Prints the timeline, if that was asked for.
pub fn print_timeline(qvis: &Invocation) {
    if qvis.options.verbose {
        let spans = qvis.timeline.spans();
        let line = |span: &Span| {
            let indent = if span.is_background { "    behind: " } else { "" };
            format!("{:8.3} {:8.3} {:8.3}  {indent}{}\n", span.start, span.end, span.end - span.start, span.name)
        };
        print::to_stderr(&format!("   start      end  seconds\n{}", String::from_iter(spans.iter().map(line))));
    }
}

/// Prints what a command did: its stages, its results and the size of its store.
pub fn show(qvis: &Invocation, report: &CommandReport, store: Option<&Store>) -> Result<()> {
    let spans = qvis.timeline.spans();
    let total = qvis.timeline.now();
    print_timeline(qvis);
    if qvis.options.quiet && !qvis.options.json {
        return Ok(());
    }

    let mut seconds = Map::from_iter(WAITS.map(|name| (name.into(), json!(0.0))));
    for span in spans.iter().filter(|span| !span.is_background) {
        let sum = seconds.entry(&span.name).or_insert(json!(0.0));
        *sum = json!(sum.as_f64().unwrap_or_default() + span.end - span.start);
    }
    seconds.insert("total".into(), total.into());
    let store = store.map(|store| (display_path(store.root()), store.bytes()));
    let results = Vec::from_iter(report.results.iter().map(|path| display_path(path)));
    let device = qvis.engine.device_used();
    let data = json!({
        "stages": report.stages,
        "results": results,
        "device": device.map(|device| json!({
            "kind": device.kind(),
            "name": device.name(),
            "peak_memory": device.peak_memory(),
        })),
        "store": store.as_ref().map(|(path, bytes)| json!({ "path": path, "bytes": bytes })),
        "seconds": seconds,
    });
    qvis.print_result(&data, || {
        // A stage that variants share is listed once.
        let mut listed = BTreeSet::new();
        let stages = report.stages.iter().filter(|stage| stage.hash.is_none_or(|hash| listed.insert(hash)));
        let mut rows = Vec::from_iter(stages.map(row));
        if !rows.is_empty() {
            rows.push(vec!["total".into(), String::new(), format!("{total:7.2} s"), String::new()]);
        }
        rows.extend(results.into_iter().map(|path| vec!["result".into(), path]));
        rows.extend(store.map(|(path, bytes)| vec!["store".into(), format!("{path} ({})", print::bytes(bytes))]));
        print::table(rows)
    })
}

/// Formats a path without the detour that a pipeline's own `..` adds, as in `pipelines/../out`.
fn display_path(path: &Path) -> String {
    let has_detour =
        path.components().skip_while(|part| *part == Component::ParentDir).any(|part| part == Component::ParentDir);
    let direct = || Some(relative(Path::new(""), path.parent()?).ok()?.join(path.file_name()?));
    if has_detour
        && path.is_relative()
        && let Some(direct) = direct()
    {
        return direct.display().to_string();
    }
    path.display().to_string()
}

fn row(stage: &StageReport) -> Vec<String> {
    let name = stage.variant.as_ref().map_or(stage.stage.clone(), |variant| format!("{variant}/{}", stage.stage));
    let mut notes = vec![print::figures(&Value::Object(stage.headline.clone()))];
    if !stage.ran {
        notes.push(format!("made in {:.2} s on {}", stage.seconds, stage.device));
    }
    notes.retain(|note| !note.is_empty());
    let (state, time) = if stage.ran { ("ran", format!("{:7.2} s", stage.seconds)) } else { ("cached", String::new()) };
    vec![name, state.into(), time, notes.join("; ")]
}
