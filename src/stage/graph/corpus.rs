//! The rows to search, resident on the device where they fit, and streamed through it in blocks where not.

use std::{ops::Range, sync::Arc};

use super::{
    SearchIndex,
    ivf_pq::{EncodedRows, rerank},
};
use crate::{
    artifact::{Centers, Codebook, Space},
    device::{
        Device, DeviceMatrix, Groups, InvertedLists, LANES, MISSING, Route, Scan, TopK, USUAL_TOLERANCE,
        scalar_code_words,
    },
    error::Result,
    matrix::Matrix,
    stage::{
        memory::{LEAST_BATCH, query_bytes},
        rows::{RowsInSpace, load_padded},
    },
    vectors::Vectors,
};

/// A corpus owns all that it needs, so that a model can keep it between searches.
pub struct Corpus<D: Device> {
    pub device: D,
    vectors: Vectors,
    space: Space,
    pub centers: DeviceMatrix<D>,
    resident: Option<Arc<DeviceMatrix<D>>>,
    block_rows: usize,
    /// Each block's rows by center, once they are indexed.
    lists: Vec<InvertedLists<D>>,
    /// The rows as codes, which searches of the lists then read instead.
    coded: Option<EncodedRows<D>>,
    /// The bytes left for a batch of queries.
    room: usize,
    k: usize,
    tolerance: f32,
}

/// Rows of a table to search for.
pub struct Queries<D: Device> {
    pub table: Arc<DeviceMatrix<D>>,
    rows: Range<usize>,
    /// The first one's id, if they are consecutive rows of the corpus.
    pub first_id: Option<usize>,
}

impl<D: Device> Queries<D> {
    /// Takes all of a table, whose rows need not be in the corpus.
    pub fn new(table: DeviceMatrix<D>) -> Self {
        Self { rows: 0..table.rows, table: Arc::new(table), first_id: None }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }
}

impl<D: Device> Corpus<D> {
    /// Plans the use of `room` bytes on the device, for searches of about `k` neighbours.
    pub fn new(
        device: &D,
        source: RowsInSpace,
        centers: &Matrix<f32>,
        room: usize,
        k: usize,
        tolerance: f32,
    ) -> Result<Self> {
        let (rows, row_bytes) = (source.rows(), 4 * source.width());
        // With every row resident, batches can be small; streaming reads the input once a batch, so they should not be.
        let fits = rows * row_bytes + (room / 16).max(LEAST_BATCH.min(rows) * (row_bytes + query_bytes(k, 64))) <= room;
        let block_rows = if fits { rows } else { (room / 3 / row_bytes).clamp(1, rows) };
        let resident = fits.then(|| source.load(device, rows, |row| row).map(Arc::new)).transpose()?;
        let (centers, room) = (load_padded(device, centers)?, room - block_rows * row_bytes);
        Ok(Self { resident, block_rows, room, k, tolerance, ..Self::empty(device, source, centers) })
    }

    /// Does as [`Self::new`], for one kind of index.
    pub fn for_index(
        device: &D,
        source: RowsInSpace,
        centers: &Centers,
        room: usize,
        k: usize,
        index: SearchIndex,
    ) -> Result<Self> {
        match (index, &centers.codebook) {
            (SearchIndex::Exact, _) => Self::new(device, source, &centers.vectors, room, k, 0.0),
            (SearchIndex::IvfPq { rerank, .. }, Some(codebook)) => {
                Self::coded(device, source, &centers.vectors, codebook, room, k, rerank)
            }
            _ => Self::new(device, source, &centers.vectors, room, k, USUAL_TOLERANCE),
        }
    }

    /// Under IVF-PQ the codes are resident, and the rows never are.
    fn coded(
        device: &D,
        source: RowsInSpace,
        centers: &Matrix<f32>,
        codebook: &Codebook,
        room: usize,
        k: usize,
        rerank: usize,
    ) -> Result<Self> {
        let coded = Some(EncodedRows::new(device, codebook, centers.width(), rerank)?);
        let (row_bytes, k, tolerance) = (4 * source.width(), k * rerank, USUAL_TOLERANCE);
        let block_rows = (room / 3 / row_bytes).clamp(1, D::BATCH_ROWS);
        let (centers, room) = (load_padded(device, centers)?, room - block_rows * row_bytes);
        Ok(Self { block_rows, coded, room, k, tolerance, ..Self::empty(device, source, centers) })
    }

    fn empty(device: &D, source: RowsInSpace, centers: DeviceMatrix<D>) -> Self {
        Self {
            device: device.clone(),
            vectors: source.vectors.clone(),
            space: source.space.clone(),
            centers,
            resident: None,
            block_rows: 0,
            lists: Vec::new(),
            coded: None,
            room: 0,
            k: 0,
            tolerance: 0.0,
        }
    }

    pub fn source(&self) -> RowsInSpace<'_> {
        RowsInSpace { vectors: &self.vectors, space: &self.space }
    }

    pub fn is_coded(&self) -> bool {
        self.coded.is_some()
    }

    /// Puts each row into the list of its center, or into none if that is [`MISSING`], and encodes it under IVF-PQ.
    pub fn index(&mut self, assignment: &[u32]) -> Result<()> {
        if let Some(coded) = &mut self.coded {
            let source = RowsInSpace { vectors: &self.vectors, space: &self.space };
            for (first, block) in (0..).step_by(self.block_rows).zip(assignment.chunks(self.block_rows)) {
                let rows = source.load(&self.device, block.len(), |row| first + row)?;
                coded.push(&self.device, &rows, &self.centers, block)?;
            }
        }
        self.set_lists(assignment)
    }

    /// Replaces the lists, and leaves any codes as they are.
    pub fn set_lists(&mut self, assignment: &[u32]) -> Result<()> {
        self.lists.clear();
        for block in assignment.chunks(self.block_rows) {
            let center = |row: usize| Some(block[row]).filter(|&center| center != MISSING);
            self.lists.push(InvertedLists::new(&self.device, &Groups::new(block.len(), self.centers.rows, center))?);
        }
        Ok(())
    }

    /// Takes `bytes` from the room for batches, unless that is more than half of it.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.room / 2;
        self.room -= if fits { bytes } else { 0 };
        fits
    }

    /// Returns the rows' scalar codes, if the rows are resident and there is room for both.
    pub fn scalar_codes(&mut self) -> Result<Option<DeviceMatrix<D, u32>>> {
        let usable = self.resident.clone().zip(scalar_code_words(self.source().width()));
        let usable = usable.filter(|(rows, words)| self.reserve(rows.rows * words * size_of::<u32>()));
        usable.map(|(rows, words)| self.device.scalar_codes(&rows, words)).transpose()
    }

    /// Returns how many queries to take at once, if each has `probes` probes and meets `candidates` rows.
    pub fn batch_rows(&self, probes: usize, candidates: f64) -> usize {
        self.batch_rows_beside(0, probes, candidates)
    }

    /// Does as [`Self::batch_rows`], for queries that each take some `further_bytes`.
    pub fn batch_rows_beside(&self, further_bytes: usize, probes: usize, candidates: f64) -> usize {
        let (most_rows, most_work) = (D::BATCH_ROWS, D::BATCH_WORK);
        let copy =
            if self.resident.is_some() && self.source().space.is_symmetric() { 0 } else { 4 * self.source().width() };
        // A scan may hold the queries in 16 bits too. A quarter is kept for the rows that must probe on.
        let by_memory =
            self.room / 4 * 3 / (copy + 2 * self.source().width() + further_bytes + query_bytes(self.k, probes));
        let by_work = (most_work / (candidates * self.source().width() as f64)) as usize;
        // A device counts a batch's probes in 32 bits.
        let most = by_memory.min(by_work.max(LEAST_BATCH)).min(most_rows).min(u32::MAX as usize / probes.max(1)).max(1);
        self.source().rows().div_ceil(self.source().rows().div_ceil(most))
    }

    pub fn queries(&self, rows: Range<usize>) -> Result<Queries<D>> {
        if self.source().space.is_symmetric() {
            return self.block(rows);
        }
        let table = self.source().load_queries(&self.device, rows.len(), |row| rows.start + row)?;
        Ok(Queries { first_id: Some(rows.start), ..Queries::new(table) })
    }

    /// Returns rows as they are searched, which is how they are put into lists.
    pub fn block(&self, rows: Range<usize>) -> Result<Queries<D>> {
        let first_id = Some(rows.start);
        Ok(match &self.resident {
            Some(table) => Queries { table: table.clone(), rows, first_id },
            None => Queries {
                first_id,
                ..Queries::new(self.source().load(&self.device, rows.len(), |row| rows.start + row)?)
            },
        })
    }

    /// Returns how many queries to take at once, where they are copied to the device.
    pub fn gathered_rows(&self, k: usize, probes: Option<usize>) -> usize {
        let bytes = 4 * self.source().width() + query_bytes(k.max(self.k) + LANES, probes.unwrap_or(0));
        (self.room / 4 / bytes).clamp(1, 1 << 16)
    }

    /// Copies any rows of the corpus to the device, as queries.
    pub fn gather(&self, rows: &[u32]) -> Result<Queries<D>> {
        Ok(Queries::new(self.source().load_queries(&self.device, rows.len(), |index| rows[index] as usize)?))
    }

    /// Returns each query's `nprobe` nearest centers.
    pub fn probe(&self, queries: &Queries<D>, nprobe: usize) -> Result<TopK<D>> {
        self.scan_of_centers(queries).nearest(&self.device, nprobe)
    }

    pub fn scan_of_centers<'a>(&'a self, queries: &'a Queries<D>) -> Scan<'a, D> {
        Scan { tolerance: self.tolerance, ..Scan::all(&queries.table, queries.rows.clone(), &self.centers) }
    }

    /// Returns each query's `k` nearest rows: in the lists of its first so many probes, or among all rows.
    pub fn search(&self, queries: &Queries<D>, k: usize, probes: Option<(&TopK<D>, usize)>) -> Result<TopK<D>> {
        let mut nearest = TopK::new(&self.device, queries.len(), k)?;
        let probes = probes.map(|(probes, nprobe)| (probes, 0..nprobe));
        self.for_each_block(queries, probes, |scan| self.device.scan(scan, &mut nearest)).map(|()| nearest)
    }

    /// Hands `run` a scan of each block: of the lists of the probes that have the given ranks, or of all its rows.
    pub fn for_each_block(
        &self,
        queries: &Queries<D>,
        probes: Option<(&TopK<D>, Range<usize>)>,
        mut run: impl FnMut(&Scan<D>) -> Result<()>,
    ) -> Result<()> {
        let rows = self.source().rows();
        for (block, first) in (0..rows).step_by(self.block_rows).enumerate() {
            let candidates = match self.coded.as_ref().filter(|_| probes.is_some()) {
                Some(coded) => Arc::new(coded.decode(&self.device, block, &self.centers)?),
                None => self.block(first..rows.min(first + self.block_rows))?.table,
            };
            let scan = Scan {
                first_candidate: first,
                first_query: queries.first_id,
                route: probes.clone().map(|(probes, ranks)| Route {
                    centers: &self.centers,
                    lists: &self.lists[block],
                    probes,
                    nprobe: ranks.end,
                    searched: ranks.start,
                }),
                tolerance: self.tolerance,
                ..Scan::all(&queries.table, queries.rows.clone(), &candidates)
            };
            run(&scan)?;
        }
        Ok(())
    }

    /// Searches for queries that are the corpus's rows `row(0)`, `row(1)` and so on, and writes their
    /// neighbours and the d² to each.
    pub fn search_into(
        &self,
        queries: &Queries<D>,
        row: impl Fn(usize) -> usize + Sync,
        probes: Option<(&TopK<D>, usize)>,
        out: (&mut [u32], &mut [f32]),
    ) -> Result<()> {
        let k = out.0.len() / queries.len();
        let Some(coded) = self.coded.as_ref().filter(|_| probes.is_some()) else {
            return self.search(queries, k, probes)?.read_into(&self.device, k, out);
        };
        let (shortlists, _) = self.search(queries, k * coded.rerank, probes)?.read(&self.device, k * coded.rerank)?;
        rerank(self.source(), row, &Matrix::new(shortlists, k * coded.rerank), out);
        Ok(())
    }

    /// Returns the `k` nearest other rows to each of `rows`, and their d²: in `nprobe` lists, or among all rows.
    pub fn search_rows(&self, rows: &[u32], k: usize, nprobe: Option<usize>) -> Result<(Vec<u32>, Vec<f32>)> {
        self.search_rows_in_lists(rows, k, nprobe.filter(|&nprobe| nprobe < self.centers.rows))
    }

    /// Does as [`Self::search_rows`], but goes through the lists even to search them all.
    pub fn search_rows_in_lists(&self, rows: &[u32], k: usize, nprobe: Option<usize>) -> Result<(Vec<u32>, Vec<f32>)> {
        let (mut ids, mut squares) = (vec![0; rows.len() * (k + 1)], vec![0.0; rows.len() * (k + 1)]);
        let batch = self.gathered_rows(k, nprobe);
        for (rows, out) in
            rows.chunks(batch).zip(ids.chunks_mut(batch * (k + 1)).zip(squares.chunks_mut(batch * (k + 1))))
        {
            let queries = self.gather(rows)?;
            let probes = nprobe.map(|nprobe| self.probe(&queries, nprobe)).transpose()?;

            self.search_into(&queries, |index| rows[index] as usize, probes.as_ref().zip(nprobe), out)?;
        }
        Ok(without_themselves(rows, k, &ids, &squares))
    }
}

/// Returns the `k` nearest others to each of `rows`, from its `k` + 1 nearest.
pub fn without_themselves(rows: &[u32], k: usize, ids: &[u32], squares: &[f32]) -> (Vec<u32>, Vec<f32>) {
    let each = rows.iter().zip(ids.chunks(k + 1).zip(squares.chunks(k + 1)));
    each.flat_map(|(row, (ids, squares))| ids.iter().zip(squares).filter(move |(id, _)| *id != row).take(k)).unzip()
}
