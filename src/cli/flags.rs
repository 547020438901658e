//! The settings as flags: `qvis graph --k 64` is `--set graph.k=64`.

use clap::{Arg, ArgAction, ArgMatches, Command, builder::PossibleValue};

use crate::pipeline::{Form, Key, PIPELINE};

/// The tables, or single keys, that a command takes as flags. Of two keys with one name, the earlier has the flag.
fn offered(command: &str) -> &'static [&'static str] {
    match command {
        "embed" | "init" => &["input", "seed", "layout", "weights", "graph"],
        "quantize" => &["input", "seed", "quantize", "graph.index"],
        "graph" => &["input", "graph", "weights.perplexity", "weights.more_perplexities"],
        "weights" => &["weights"],
        "project" => &["seed", "project"],
        "layout" => &["seed", "layout", "input"],
        "evaluate" => &["input", "seed", "evaluate"],
        "place" => &["place"],
        "export" | "inspect" => &["input"],
        _ => &[],
    }
}

/// Each key with its full name.
fn keys(command: &str) -> Vec<(String, &'static Key)> {
    let mut keys: Vec<(String, &Key)> = Vec::new();
    for offer in offered(command) {
        let (table, only) = offer.split_once('.').map_or((*offer, None), |(table, key)| (table, Some(key)));
        let top = PIPELINE.keys().iter().find(|top| top.name == table).expect("only a pipeline's keys are offered");
        match &top.form {
            Form::Table(table) => {
                for key in table.iter().filter(|key| key.name != "path" && only.is_none_or(|only| key.name == only)) {
                    if !keys.iter().any(|(_, earlier)| earlier.name == key.name) {
                        keys.push((format!("{}.{}", top.name, key.name), key));
                    }
                }
            }
            _ => keys.push((top.name.clone(), top)),
        }
    }
    keys
}

pub fn add(command: Command) -> Command {
    let flags = keys(command.get_name()).into_iter().map(|(id, key)| {
        let flag = Arg::new(id).long(key.name.replace('_', "-")).help(&key.about).help_heading("Settings");
        match &key.form {
            Form::Switch => flag.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL"),
            Form::Number { whole, .. } => flag.allow_negative_numbers(true).value_name(if *whole { "N" } else { "X" }),
            Form::Choice(words) => {
                let words = Vec::from_iter(words.iter().map(|(word, about)| PossibleValue::new(word).help(about)));
                flag.value_parser(words).value_name("WORD")
            }
            Form::List { .. } => flag.action(ArgAction::Append).value_name("A,B"),
            _ => flag.value_name("NAME").value_hint(clap::ValueHint::AnyPath),
        }
    });
    command.args(flags)
}

/// The keys and values that the user gave as flags. A repeated flag adds to its list.
pub fn given(matches: &ArgMatches) -> Vec<(String, String)> {
    let Some((command, matches)) = matches.subcommand() else { return Vec::new() };
    let value = |id: &str| Some(Vec::from_iter(matches.get_many::<String>(id)?.cloned()).join(","));
    keys(command).into_iter().filter_map(|(id, _)| value(&id).map(|value| (id, value))).collect()
}
