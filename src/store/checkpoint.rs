//! The saved state of an unfinished stage.
//!
//! The file is a line of JSON followed by the binary parts, each of which starts at a multiple of [`ALIGNMENT`] bytes.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use arrow_buffer::Buffer;
use serde::{Deserialize, Serialize};

use crate::{
    error::{IoContext, Result},
    files::TempFile,
    mapped::map_file,
    recipe::{Hash, Recipe, json},
};

const ALIGNMENT: usize = 64;

#[derive(Serialize, Deserialize)]
struct CheckpointHeader {
    recipe: Recipe,
    device: String,
    /// This lists each part's length in bytes and its hash.
    parts: Vec<(usize, Hash)>,
}

/// This is where the checkpoint of one recipe on one kind of device is kept. The file need not exist.
pub struct Checkpoint {
    path: PathBuf,
    /// A new checkpoint is written in this folder, and then renamed to `path`.
    temp_folder: PathBuf,
    recipe: Recipe,
    device: String,
}

impl Checkpoint {
    pub(super) fn new(path: PathBuf, temp_folder: PathBuf, recipe: Recipe, device: &str) -> Self {
        Self { path, temp_folder, recipe, device: device.into() }
    }

    /// Places the checkpoint of a stage that has no store. It is a hidden file beside the output, so it survives when a
    /// workflow engine deletes the output of a failed job.
    pub fn beside(output: &Path, recipe: Recipe, device: &str) -> Self {
        let name = output.file_name().unwrap_or_default().display();
        let path = output.with_file_name(format!(".{name}.qvis-checkpoint"));
        Self::new(path, output.with_file_name("."), recipe, device)
    }

    pub fn save(&self, parts: &[&[u8]]) -> Result<()> {
        let hashed = parts.iter().map(|part| (part.len(), Hash::of(part))).collect();
        let header = CheckpointHeader { recipe: self.recipe.clone(), device: self.device.clone(), parts: hashed };
        let header = format!("{}\n", json(&header));
        let write = || -> io::Result<()> {
            let temp = TempFile::new_in(&self.temp_folder)?;
            let mut out = BufWriter::new(temp.file());
            for part in [header.as_bytes()].iter().chain(parts) {
                out.write_all(part)?;
                out.write_all(&[0; ALIGNMENT][..part.len().next_multiple_of(ALIGNMENT) - part.len()])?;
            }
            out.into_inner()?;
            temp.publish(&self.path).map(drop)
        };
        write().writing(&self.path)
    }

    /// Returns the saved parts, unless the file is missing, is damaged, or is from another recipe or kind of device.
    pub fn restore(&self) -> Option<Vec<Buffer>> {
        let (header, parts) = read(&self.path)?;
        (header.recipe.key() == self.recipe.key() && header.device == self.device && is_intact(&header, &parts))
            .then_some(parts)
    }

    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub(super) fn recipe_of(path: &Path) -> Option<Recipe> {
    read(path).map(|(header, _)| header.recipe)
}

/// Tells whether a checkpoint file can be read, and each of its parts has its hash.
pub(super) fn is_intact_file(path: &Path) -> bool {
    read(path).is_some_and(|(header, parts)| is_intact(&header, &parts))
}

fn is_intact(header: &CheckpointHeader, parts: &[Buffer]) -> bool {
    parts.iter().zip(&header.parts).all(|(part, &(_, hash))| Hash::of(part) == hash)
}

fn read(path: &Path) -> Option<(CheckpointHeader, Vec<Buffer>)> {
    let file = Buffer::from(map_file(path).ok()?);
    let mut end = file.iter().position(|&byte| byte == b'\n')? + 1;
    let header: CheckpointHeader = serde_json::from_slice(&file[..end]).ok()?;
    let mut parts = Vec::new();
    for &(length, _) in &header.parts {
        let start = end.next_multiple_of(ALIGNMENT);
        parts.push(file.try_slice_with_length(start, length).ok()?);
        end = start + length;
    }
    Some((header, parts))
}
