//! The macro that makes the list of stages, and the settings of them all.

/// Takes each stage's table in a pipeline file, its module, its two types of settings and the enums that they use.
macro_rules! stages {
    ($($table:ident: $module:ident::{$settings:ident, $parameters:ident} $(, $word:ident)*;)*) => {
        pub static STAGES: &[&Description] = &[$(<$module::$parameters as description::Stage>::DESCRIPTION),*];

        /// The types of each stage's settings.
        pub mod tables {
            $(pub use super::$module::{$settings $(, $word)*};)*
            pub use super::place::PlaceSettings;
        }

        /// Every setting, under the names that a pipeline file uses. What is left at `None` gets its default, which
        /// often follows the size of the data. A value that is set is honoured or refused, and never changed.
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Settings {
            /// Seeds the samples for k-means and for the scores, and the noise of the layout.
            pub seed: u64,
            $(
                #[doc = concat!("The keys of the `[", stringify!($table), "]` table.")]
                pub $table: tables::$settings,
            )*
            /// The keys of the `[place]` table.
            pub place: tables::PlaceSettings,
        }

        impl Settings {
            /// Describes the tables.
            pub(crate) fn form() -> $crate::schema::Form {
                let about = "Seeds the samples for k-means and for the scores, and the noise of the layout. Default: 0.";
                let seed = $crate::schema::Key {
                    prominence: $crate::schema::Prominence::Common,
                    ..$crate::schema::key::<u64>("seed", about)
                };
                let tables = [$(tables::$settings::key(stringify!($table)),)* tables::PlaceSettings::key("place")];
                $crate::schema::Form::Table([seed].into_iter().chain(tables).collect())
            }

            /// Checks every setting's range, and resolves the settings of the stages that are `wanted`.
            pub(crate) fn tasks(
                &self,
                setup: &mut Setup,
                wanted: impl Fn(&Description) -> bool,
            ) -> $crate::error::Result<Vec<Task>> {
                use description::Stage;
                Self::form().validate(&mut $crate::recipe::json(self))?;
                setup.seed = self.seed;
                $($module::$parameters::request(&self.$table, setup);)*
                let mut tasks = Vec::new();
                $(if wanted($module::$parameters::DESCRIPTION) {
                    let stage = $module::$parameters::resolve(&self.$table, setup)?;
                    tasks.extend(stage.is_needed().then(|| Task::new(stage, setup)));
                })*
                Ok(tasks)
            }
        }

        impl $crate::artifact::Kind {
            /// Returns the stage that makes this kind of artifact.
            pub fn stage(self) -> &'static Description {
                STAGES.iter().find(|stage| stage.makes == self).expect("every kind of artifact has a stage")
            }

            /// Whether this is `other`, or is made from it by way of any stages.
            pub fn depends_on(self, other: Self) -> bool {
                self == other || self.stage().reads.iter().chain(self.stage().reads_if_made).any(|read| read.depends_on(other))
            }
        }
    };
}

pub(super) use stages;
