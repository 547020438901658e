//! `dag`: the stages of a pipeline and its variants, with each shared stage drawn once.

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::{options::Invocation, print, sweep::Sweep};
use crate::{
    artifact::VECTORS,
    commands::{Goal, forecast},
    engine::StageState,
    error::Result,
    recipe::{Hash, Recipe},
};

#[derive(Args)]
pub struct Dag {
    #[command(flatten)]
    sweep: Sweep,
    #[arg(long, default_value = "text")]
    format: DagFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum DagFormat {
    Text,
    /// For Graphviz
    Dot,
    Mermaid,
}

#[derive(Serialize)]
struct Node {
    /// This is the stage's name, after that of the first variant that needs it, as in `long/layout`.
    name: String,
    inputs: Vec<String>,
    cached: bool,
    /// These say how its settings differ from those of the first node of the same stage.
    changes: Vec<String>,
    #[serde(skip)]
    identity: Hash,
    /// The recipe is kept without its inputs, so that only settings count as changes. An input has none.
    #[serde(skip)]
    recipe: Option<Recipe>,
}

impl Dag {
    pub fn run(self, qvis: &Invocation) -> Result<()> {
        let store = qvis.store(Some(&self.sweep.pipeline));
        let mut nodes: Vec<Node> = Vec::new();
        for job in self.sweep.jobs(qvis)? {
            let named = |stage: &str| job.variant.as_ref().map_or(stage.into(), |variant| format!("{variant}/{stage}"));
            for task in forecast(&qvis.engine, &job, &store, &Goal::default())?.stages {
                let find = |nodes: &[Node], identity: Hash| nodes.iter().position(|node| node.identity == identity);
                if let Some(&identity) = task.recipe.inputs.get(VECTORS)
                    && find(&nodes, identity).is_none()
                {
                    nodes.push(Node {
                        name: named("input"),
                        inputs: vec![],
                        cached: true,
                        changes: vec![],
                        identity,
                        recipe: None,
                    });
                }
                if find(&nodes, task.identity).is_none() {
                    let parents = task.recipe.inputs.values().filter_map(|&identity| find(&nodes, identity));
                    let recipe = Recipe { inputs: Default::default(), ..task.recipe.clone() };
                    let first = nodes.iter().flat_map(|node| &node.recipe).find(|first| first.stage == recipe.stage);
                    nodes.push(Node {
                        name: named(&recipe.stage),
                        inputs: parents.map(|parent| nodes[parent].name.clone()).collect(),
                        cached: !matches!(task.state, StageState::Due(_)),
                        changes: first.map(|first| recipe.changes_since(first)).unwrap_or_default(),
                        identity: task.identity,
                        recipe: Some(recipe),
                    });
                }
            }
        }
        qvis.print_result(&json!({ "nodes": nodes }), || draw(&nodes, self.format))
    }
}

fn draw(nodes: &[Node], format: DagFormat) -> String {
    let lines = |node: &Node| Vec::from_iter([&node.name].into_iter().chain(&node.changes).cloned());
    let index = |name: &String| nodes.iter().position(|node| node.name == *name).unwrap_or_default();
    let edges = |arrow: &str| -> String {
        let all = nodes.iter().enumerate().flat_map(|(to, node)| node.inputs.iter().map(move |from| (index(from), to)));
        all.map(|(from, to)| format!("  n{from} {arrow} n{to};\n")).collect()
    };
    let boxes = |draw: &dyn Fn(usize, &Node) -> String| {
        String::from_iter(nodes.iter().enumerate().map(|(at, node)| draw(at, node)))
    };
    match format {
        DagFormat::Text => print::table(nodes.iter().filter(|node| node.recipe.is_some()).map(|node| {
            let state = if node.cached { "cached" } else { "would run" };
            vec![node.name.clone(), format!("← {}", node.inputs.join(", ")), state.into(), node.changes.join(", ")]
        })),
        DagFormat::Dot => {
            // JSON's escapes for quotes, backslashes and line breaks are DOT's too.
            let boxes = boxes(&|at, node| {
                format!(
                    "  n{at} [label={}, style={}];\n",
                    json!(lines(node).join("\n")),
                    if node.cached { "solid" } else { "dashed" }
                )
            });
            format!("digraph qvis {{\n  rankdir=LR;\n  node [shape=box];\n{boxes}{}}}", edges("->"))
        }
        DagFormat::Mermaid => {
            let escape = |line: String| line.replace('#', "#35;").replace('"', "#quot;").replace('<', "#lt;");
            let boxes = boxes(&|at, node| {
                let label = Vec::from_iter(lines(node).into_iter().map(escape)).join("<br>");
                format!("  n{at}[\"{label}\"]{};\n", if node.cached { "" } else { ":::due" })
            });
            format!("flowchart LR\n{boxes}{}  classDef due stroke-dasharray: 4 4;", edges("-->"))
        }
    }
}
