//! An open HDF5 file, and the members of its groups.

use bytes::Bytes;
use hdf5_reader::{
    Dataset, Hdf5File, OpenOptions,
    btree_v1::collect_btree_v1_leaves_storage,
    btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage},
    error::Error as Hdf5Error,
    fractal_heap::FractalHeap,
    group::Group,
    io::Cursor,
    local_heap::LocalHeap,
    messages::{HdfMessage, link, link_info::LinkInfoMessage, symbol_table_msg::SymbolTableMessage},
    symbol_table::SymbolTableNode,
};

use super::filters;
use crate::{
    error::{Error, Result, invalid},
    files::damaged,
};

/// An open HDF5 file with its bytes. Links to other files are not followed.
pub struct HdfSource {
    pub hdf5: Hdf5File,
    pub bytes: Bytes,
    /// The most memory that reading one dataset may take.
    pub memory: usize,
}

/// What lies at a path.
pub enum GroupMember {
    Dataset(Box<Dataset>),
    Group(Group),
    /// qvis cannot read the member. The text gives the reason and the remedy, in words that follow the member's name.
    Unsupported(&'static str),
}

impl HdfSource {
    pub fn open(bytes: Bytes, memory: usize) -> Result<Self> {
        let options = OpenOptions::default()
            .with_filter_registry(filters::registry(memory))
            .with_chunk_cache_bytes(0)
            .with_max_chunk_bytes(memory);
        let hdf5 = Hdf5File::from_owner(bytes.clone(), options).map_err(unreadable)?;
        let declared = hdf5.superblock().eof_address;
        if declared > bytes.len() as u64 {
            return Err(damaged(format_args!("it declares {declared} bytes and has {}", bytes.len())));
        }
        Ok(Self { hdf5, bytes, memory })
    }

    pub fn has(&self, path: &str) -> bool {
        self.hdf5.dataset(path).is_ok() || self.hdf5.group(path).is_ok()
    }

    /// Returns whether a group is a CSR or CSC matrix. AnnData and 10x Genomics call its offsets `indptr`, and MATLAB
    /// `jc`.
    pub fn is_sparse(&self, group: &str) -> bool {
        ["indptr", "jc"].iter().any(|part| self.has(&format!("{group}/{part}")))
    }

    pub fn member(&self, path: &str) -> Result<GroupMember> {
        let as_dataset = match self.hdf5.dataset(path) {
            Ok(dataset) => return Ok(GroupMember::Dataset(dataset.into())),
            Err(error) => error,
        };
        match (self.hdf5.group(path), cause(&as_dataset)) {
            (Ok(group), _) => Ok(GroupMember::Group(group)),
            (_, Hdf5Error::UnsupportedLayoutClass(_)) => Ok(GroupMember::Unsupported(
                "is a virtual dataset, which qvis does not read. Copy it into an ordinary one",
            )),
            (_, Hdf5Error::DatasetNotFound(_) | Hdf5Error::GroupNotFound(_)) => Ok(GroupMember::Unsupported(
                "is a link to another file or to nothing, or a named type. Copy the data into this file",
            )),
            _ => Err(unreadable(as_dataset)),
        }
    }

    /// Returns the sorted names of a group's members. hdf5-reader's own listing fails if it cannot read every member,
    /// even one that is never used.
    pub fn names(&self, group: &Group) -> Result<Vec<String>> {
        let mut names = vec![];
        for message in &self.hdf5.get_or_parse_header(group.address()).map_err(unreadable)?.messages {
            match message {
                HdfMessage::Link(link) => names.push(link.name.clone()),
                HdfMessage::SymbolTable(table) => names.extend(self.names_in_table(table).map_err(unreadable)?),
                HdfMessage::LinkInfo(links) => names.extend(self.names_in_heap(links).map_err(unreadable)?),
                _ => {}
            }
        }
        names.sort();
        Ok(names)
    }

    /// Returns how many bytes the file uses for an offset and for a length.
    fn sizes(&self) -> (u8, u8) {
        (self.hdf5.superblock().offset_size, self.hdf5.superblock().length_size)
    }

    /// Lists an old-style group, which has a B-tree of symbol table nodes whose names are in a local heap.
    fn names_in_table(&self, table: &SymbolTableMessage) -> Result<Vec<String>, Hdf5Error> {
        let storage = self.hdf5.storage();
        let (offset, length) = self.sizes();
        let heap = LocalHeap::parse_at_storage(storage, table.heap_address, offset, length)?;
        let mut names = vec![];
        for (_, node) in collect_btree_v1_leaves_storage(storage, table.btree_address, offset, length, None, &[], None)?
        {
            let start = node.saturating_add(self.hdf5.superblock().base_address) as usize;
            let bytes = self.bytes.get(start..).ok_or(Hdf5Error::OffsetOutOfBounds(node))?;
            for symbol in SymbolTableNode::parse(&mut Cursor::new(bytes), offset, length)?.entries {
                names.push(heap.get_string_storage(symbol.link_name_offset, storage)?);
            }
        }
        Ok(names)
    }

    /// Lists a new-style group with many members, which keeps its links in a fractal heap that a B-tree indexes.
    fn names_in_heap(&self, links: &LinkInfoMessage) -> Result<Vec<String>, Hdf5Error> {
        let storage = self.hdf5.storage();
        let (offset, length) = self.sizes();
        if Cursor::is_undefined_offset(links.fractal_heap_address, offset) {
            return Ok(vec![]);
        }
        let heap = FractalHeap::parse_at_storage(storage, links.fractal_heap_address, offset, length)?;
        let tree = BTreeV2Header::parse_at_storage(storage, links.btree_name_index_address, offset, length)?;
        let mut names = vec![];
        for record in collect_btree_v2_records_storage(storage, &tree, offset, length, None, &[], None)? {
            if let BTreeV2Record::LinkNameHash { heap_id, .. } = record {
                let bytes = heap.get_object_storage(&heap_id, storage, offset, length)?;
                names.push(link::parse(&mut Cursor::new(&bytes), offset, length, bytes.len())?.name);
            }
        }
        Ok(names)
    }
}

fn cause(error: &Hdf5Error) -> &Hdf5Error {
    if let Hdf5Error::Context { source, .. } = error { cause(source) } else { error }
}

/// Converts an error of hdf5-reader, and tells a valid file that uses a rare feature apart from a damaged one.
pub fn unreadable(error: Hdf5Error) -> Error {
    use Hdf5Error::*;
    match cause(&error) {
        UnsupportedFilter(filter) => {
            invalid!(
                "it is compressed with HDF5's {filter}, which qvis lacks. Save it with gzip, LZF, zstd, Blosc or LZ4"
            )
        }
        lack @ (UnsupportedLayoutClass(_)
        | UnsupportedLayoutVersion(_)
        | UnsupportedDatatypeClass(_)
        | UnsupportedEncoding(_)) => {
            invalid!(
                "it uses a part of HDF5 that qvis lacks ({lack}). Save the array as an ordinary dataset, or as npy"
            )
        }
        _ => damaged(error),
    }
}
