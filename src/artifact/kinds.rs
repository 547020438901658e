//! The macro that makes one enum of all kinds of artifact.

/// Takes each artifact's type, its name and the extension of its file.
macro_rules! artifacts {
    ($($module:ident::$artifact:ident: $name:literal, $extension:literal;)*) => {
        $(pub use $module::*;)*

        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $artifact,)*
        }

        /// The result of any stage. A clone shares its buffers.
        #[derive(Clone, Debug)]
        pub enum Artifact {
            $($artifact($artifact),)*
        }

        /// The type of one kind of artifact.
        pub trait ArtifactType: Clone + Into<Artifact> {
            const KIND: Kind;

            fn from_artifact(artifact: &Artifact) -> Option<&Self>;
        }

        impl Kind {
            pub fn name(self) -> &'static str {
                match self { $(Self::$artifact => $name,)* }
            }

            /// Returns `arrow` or `parquet`.
            pub fn extension(self) -> &'static str {
                match self { $(Self::$artifact => $extension,)* }
            }

            /// Returns its name in a folder of artifacts, where the plain `map.parquet` is the result.
            pub fn file_name(self) -> String {
                format!("{}.{}", if self == Self::Map { "layout" } else { self.name() }, self.extension())
            }

            fn format(self) -> u32 {
                match self { $(Self::$artifact => $artifact::FORMAT,)* }
            }

            fn read(self, file: &columns::ColumnReader) -> Result<Artifact, String> {
                match self { $(Self::$artifact => $artifact::read(file).map(Artifact::$artifact),)* }
            }
        }

        impl Artifact {
            pub fn kind(&self) -> Kind {
                match self { $(Self::$artifact(_) => Kind::$artifact,)* }
            }

            pub fn headline(&self) -> Figures {
                match self { $(Self::$artifact(own) => own.headline(),)* }
            }

            pub fn statistics(&self, extent: Extent) -> serde_json::Value {
                match self { $(Self::$artifact(own) => own.statistics(extent),)* }
            }

            fn columns(&self) -> Vec<(String, arrow_array::ArrayRef)> {
                let (fixed, further) = match self { $(Self::$artifact(own) => (own.columns(), own.further_columns()),)* };
                fixed.into_iter().map(|(name, column)| (name.into(), column)).chain(further).collect()
            }

            fn details(&self) -> serde_json::Value {
                match self { $(Self::$artifact(own) => own.details(),)* }
            }
        }

        $(impl ArtifactType for $artifact {
            const KIND: Kind = Kind::$artifact;

            fn from_artifact(artifact: &Artifact) -> Option<&Self> {
                if let Artifact::$artifact(own) = artifact { Some(own) } else { None }
            }
        }

        impl From<$artifact> for Artifact {
            fn from(own: $artifact) -> Self {
                Self::$artifact(own)
            }
        })*
    };
}

pub(super) use artifacts;
