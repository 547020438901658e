//! The graph of stages: what each reads and makes. All else in the pipeline goes by this table.

use std::{collections::BTreeMap, ops::Range};

use super::given::Loaded;
use crate::{
    artifact::{Anchors, Artifact, Centers, Encoded, Graph, Kind, Meta, Table, VECTORS},
    error::Result,
    input::Vectors,
    recipe::{Hash, Recipe, json},
    settings::{Choices, Settings, Shape},
    stage::{
        Context, Stage, {self},
    },
};

pub struct Step {
    pub stage: Stage,
    pub reads_vectors: bool,
    pub reads: &'static [Kind],
    pub makes: Kind,
    /// Fills in this stage's settings when it runs on its own, from its operands alone.
    pub(super) resolve: fn(&Choices, &Operands, &mut Settings) -> Result<()>,
    pub(super) compute: fn(&Context, &Operands, &Settings) -> Result<Artifact>,
}

/// Each step comes after those whose artifacts it reads.
pub static STEPS: [Step; 6] = [
    Step {
        stage: Stage::Prepare,
        reads_vectors: true,
        reads: &[],
        makes: Kind::Preparation,
        resolve: |choices, from, settings| {
            choices.space.resolve(from.shape).map(|own| settings.prepare = own.preparation())
        },
        compute: |_, from, settings| Ok(Artifact::Preparation(stage::prepare(from.vectors(), &settings.prepare))),
    },
    Step {
        stage: Stage::Quantize,
        reads_vectors: true,
        reads: &[Kind::Preparation],
        makes: Kind::Centers,
        resolve: |choices, from, settings| {
            (Step::of(Stage::Prepare).resolve)(choices, from, settings)?;
            choices.resolve_quantize(from.shape).map(|own| settings.quantize = own)
        },
        compute: |context, from, settings| {
            stage::quantize(context, from.vectors(), from.find(), &settings.quantize).map(Artifact::Centers)
        },
    },
    Step {
        stage: Stage::Graph,
        reads_vectors: true,
        reads: &[Kind::Centers],
        makes: Kind::Graph,
        resolve: |choices, from, settings| {
            choices.resolve_graph(from.shape, from.get::<Centers>().vectors.rows()).map(|own| settings.graph = own)
        },
        compute: |context, from, settings| {
            let (vectors, own, rows) = (from.vectors(), &settings.graph, from.rows.clone());
            let graph = match &from.named.neighbors {
                Some(given) => stage::adopt(context, vectors, from.get(), given, own, rows),
                None => stage::graph(context, vectors, from.get(), own, rows),
            };
            graph.map(Artifact::Graph)
        },
    },
    Step {
        stage: Stage::Weights,
        reads_vectors: false,
        reads: &[Kind::Graph],
        makes: Kind::Weights,
        resolve: |choices, from, settings| {
            let Graph { neighbors, centers, .. } = from.get();
            choices
                .resolve_weights(from.shape.rows, neighbors.width(), centers.width())
                .map(|own| settings.weights = own)
        },
        compute: |context, from, settings| {
            stage::weights(context, from.get(), &settings.weights).map(Artifact::Weights)
        },
    },
    Step {
        stage: Stage::Project,
        reads_vectors: false,
        reads: &[Kind::Centers],
        makes: Kind::Anchors,
        resolve: |choices, from, settings| {
            choices.resolve_project(from.get::<Centers>().vectors.rows()).map(|own| settings.project = own)
        },
        compute: |context, from, settings| {
            stage::project(context, from.get(), &settings.project).map(Artifact::Anchors)
        },
    },
    Step {
        stage: Stage::Layout,
        reads_vectors: false,
        reads: &[Kind::Weights, Kind::Anchors],
        makes: Kind::Map,
        resolve: |choices, from, settings| {
            let dimensions = from.get::<Anchors>().positions.width();
            choices.layout.resolve(from.shape.rows, dimensions, choices.seed).map(|own| settings.layout = own)
        },
        compute: |context, from, settings| {
            stage::layout(context, from.get(), from.get(), from.named.start.as_ref(), &settings.layout)
                .map(Artifact::Map)
        },
    },
];

impl Step {
    pub fn name(&self) -> &'static str {
        self.stage.name()
    }

    pub fn of(stage: Stage) -> &'static Self {
        STEPS.iter().find(|step| step.stage == stage).expect("every stage has a step")
    }

    pub fn making(kind: Kind) -> &'static Self {
        STEPS.iter().find(|step| step.makes == kind).expect("every kind of artifact has a step")
    }

    /// The keys of later stages that this stage's defaults follow.
    pub fn follows(&self) -> &'static [&'static str] {
        match self.stage {
            Stage::Quantize => &["graph.index"],
            Stage::Graph => &["weights.perplexity", "weights.more_perplexities"],
            Stage::Project => &["layout.dimensions"],
            _ => &[],
        }
    }

    /// Whether a pipeline with these settings has this step at all.
    pub(super) fn is_wanted(&self, settings: &Settings) -> bool {
        self.stage != Stage::Prepare || settings.prepare.is_needed()
    }

    /// Those of `reads` that such a pipeline makes.
    pub(super) fn operands(&self, settings: &Settings) -> Vec<Kind> {
        self.reads.iter().copied().filter(|&kind| Self::making(kind).is_wanted(settings)).collect()
    }

    /// Whether this step makes `kind`, or reads something made from it.
    pub(super) fn needs(&self, kind: Kind) -> bool {
        self.makes == kind || self.reads.iter().any(|&read| Self::making(read).needs(kind))
    }

    /// The recipe, with those inputs whose hashes are known.
    pub(super) fn recipe(
        &self,
        settings: &Settings,
        vectors: Option<Hash>,
        hash_of: impl Fn(Kind) -> Option<Hash>,
    ) -> Recipe {
        let artifacts = self.reads.iter().filter_map(|&kind| Some((kind.name().into(), hash_of(kind)?)));
        let vectors = vectors.filter(|_| self.reads_vectors).map(|hash| (VECTORS.into(), hash));
        Recipe {
            stage: self.name().into(),
            version: self.stage.version(),
            settings: json(settings)[self.name()].take(),
            inputs: artifacts.chain(vectors).collect(),
        }
    }
}

/// The hashes and metadata that artifacts would have in a store, for those that are never written.
pub(super) struct Lineage {
    vectors: Hash,
    shape: Shape,
    known: BTreeMap<Kind, (Hash, Meta)>,
}

impl Lineage {
    pub fn new(vectors: Hash, shape: Shape) -> Self {
        Self { vectors, shape, known: BTreeMap::new() }
    }

    /// Adds an artifact whose operands have been added, and returns its hash.
    pub fn add(&mut self, artifact: &Artifact, settings: &Settings) -> Result<Hash> {
        let step = Step::making(artifact.kind());
        let recipe = step.recipe(settings, Some(self.vectors), |kind| self.get(kind).map(|(hash, _)| *hash));
        let parents = Vec::from_iter(step.reads.iter().filter_map(|&kind| self.get(kind)).map(|(_, meta)| meta));
        let meta = Meta::new(artifact, recipe, self.shape, &parents);
        let hash = Encoded::new(artifact, &meta)?.hash()?;
        self.known.insert(step.makes, (hash, meta));
        Ok(hash)
    }

    pub fn get(&self, kind: Kind) -> Option<&(Hash, Meta)> {
        self.known.get(&kind)
    }
}

/// What a step computes from. Whoever builds this supplies all that the step reads.
pub(super) struct Operands<'a> {
    pub shape: Shape,
    /// The rows to compute: all of them, but for a shard.
    pub rows: Range<usize>,
    pub vectors: Option<&'a Vectors>,
    pub artifacts: &'a BTreeMap<Kind, Artifact>,
    pub named: &'a Loaded,
}

impl Operands<'_> {
    fn vectors(&self) -> &Vectors {
        self.vectors.expect("the step says that it reads the vectors")
    }

    fn get<T: Table>(&self) -> &T {
        self.find().expect("the step lists what it reads")
    }

    fn find<T: Table>(&self) -> Option<&T> {
        self.artifacts.get(&T::KIND).and_then(T::within)
    }
}
