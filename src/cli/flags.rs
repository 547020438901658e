//! The settings as flags: `qvis graph --k 64` is `--set graph.k=64`.

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, builder::PossibleValue};

use crate::{
    schema::{Form, Key, Prominence, our_key_for},
    settings::PIPELINE,
    stage::STAGES,
};

/// Returns the tables, or single keys, that a command takes as flags. Of two keys with one name, the earlier gets the
/// flag.
fn offered(command: &str) -> Vec<&'static str> {
    if let Some(stage) = STAGES.iter().find(|stage| stage.name == command) {
        let input = (!stage.inputs.is_empty()).then_some("input");
        return input.into_iter().chain([stage.name]).chain(stage.further_keys.iter().copied()).collect();
    }
    match command {
        "embed" | "init" => vec!["input", "seed", "layout", "weights", "graph"],
        "place" => vec!["place"],
        "export" | "inspect" => vec!["input"],
        _ => vec![],
    }
}

/// Returns each key that is a flag of the command, with its full name.
fn keys(command: &str) -> Vec<(String, &'static Key)> {
    let mut keys: Vec<(String, &Key)> = Vec::new();
    for offer in offered(command) {
        let (table, only) = offer.split_once('.').map_or((offer, None), |(table, key)| (table, Some(key)));
        let top = PIPELINE.keys().iter().find(|top| top.name == table).expect("only a pipeline's keys are offered");
        let Form::Table(table_keys) = &top.form else {
            keys.push((top.name.clone(), top));
            continue;
        };
        // `input.path` has no flag, since a command takes its input as a positional argument.
        for key in table_keys.iter().filter(|key| key.name != "path" && only.is_none_or(|only| key.name == only)) {
            if !keys.iter().any(|(_, earlier)| earlier.name == key.name) {
                keys.push((format!("{}.{}", top.name, key.name), key));
            }
        }
    }
    keys
}

/// Adds a command's settings to it as flags. Each flag's id is the full name of its key.
pub fn add(command: Command) -> Command {
    let mut keys = keys(command.get_name());
    keys.sort_by_key(|(_, key)| key.prominence == Prominence::Paper);
    command.args(keys.into_iter().map(|(id, key)| flag(id, key)))
}

fn flag(id: String, key: &Key) -> Arg {
    let heading = match id.split_once('.').map(|(table, _)| table) {
        _ if key.prominence == Prominence::Paper => "The paper's method".into(),
        Some("input") => "Input".into(),
        Some("graph" | "weights") => "Neighbours".into(),
        Some("project" | "layout") | None => "Map".into(),
        Some(table) => heck::ToTitleCase::to_title_case(table),
    };
    let flag = Arg::new(id)
        .long(key.name.replace('_', "-"))
        .help(key.about.split(". ").next().unwrap_or_default().trim_end_matches('.').to_owned())
        .long_help(&key.about)
        .help_heading(heading)
        .hide_short_help(key.prominence != Prominence::Common);
    match &key.form {
        Form::Boolean => flag.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL"),
        Form::Number { whole, .. } => flag.allow_negative_numbers(true).value_name(if *whole { "N" } else { "X" }),
        Form::Choice(words) => {
            let words = Vec::from_iter(words.iter().map(|(word, about)| PossibleValue::new(word).help(about)));
            flag.value_parser(words).value_name("WORD")
        }
        Form::List(_) => flag.action(ArgAction::Append).value_name("A,B"),
        Form::Path => flag.value_name("FILE").value_hint(ValueHint::AnyPath),
        _ => flag.value_name("NAME").value_hint(ValueHint::AnyPath),
    }
}

/// Returns the keys and values that the user gave as flags. A repeated flag adds to its list.
pub fn given(matches: &ArgMatches) -> Vec<(String, String)> {
    let Some((command, matches)) = matches.subcommand() else { return Vec::new() };
    let value = |id: &str| Some(Vec::from_iter(matches.get_many::<String>(id)?.cloned()).join(","));
    keys(command).into_iter().filter_map(|(id, _)| value(&id).map(|value| (id, value))).collect()
}

/// Returns a message that names qvis's setting, if an unknown `flag` of a command is a setting that has no flag there,
/// or is another tool's name for one.
pub fn advice_for(command: &str, flag: &str) -> Option<String> {
    let name = flag.trim_start_matches('-').replace('-', "_");
    let table = PIPELINE.keys().iter().find(|table| table.form.child(&name).is_some() && table.name != "variants");
    let key = our_key_for(&name).map(String::from).or(table.map(|table| format!("{}.{name}", table.name)))?;
    let own = keys(command).into_iter().find(|(_, own)| key.rsplit('.').next() == Some(&own.name));
    let advice = match own {
        Some((id, own)) => format!("--{}, or --set {id}=…,", own.name.replace('_', "-")),
        None if ["embed", "init", "run"].contains(&command) => format!("--set {key}=…"),
        None => return None,
    };
    Some(format!("there is no {flag}: qvis has {advice} for that"))
}
