//! The links along which a round of refinement looks for each row's neighbours' neighbours.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{MISSING, groups::shared};

/// How many links each row has. The first half go to itself and its nearest neighbours, and the second to rows that
/// have it as theirs.
pub const LINKS: usize = 48;
pub const LINK_BYTES: usize = LINKS * size_of::<u32>();
const HALF: usize = LINKS / 2;

/// Writes a row's forward links, given its neighbours in order, and leaves it with no others.
pub fn link_forward(row: usize, neighbors: impl Iterator<Item = u32>, links: &mut [u32]) {
    links.fill(MISSING);
    links[0] = row as u32;
    links[1..HALF].iter_mut().zip(neighbors).for_each(|(link, neighbor)| *link = neighbor);
}

/// Adds the reverse of each forward link that is not mutual.
///
/// It takes the slot of the rank that the forward link has, and the lowest id wins a slot. That loses some of a hub's,
/// which has plenty, and needs neither sorting nor further memory.
pub fn link_back(links: &mut [u32]) {
    let links = shared(links).as_chunks::<LINKS>().0;
    links.par_iter().enumerate().for_each(|(row, own)| {
        for (slot, link) in own.iter().enumerate().take(HALF).skip(1) {
            let Some((forward, back)) = links.get(link.load(Relaxed) as usize).map(|other| other.split_at(HALF)) else {
                break;
            };
            if !forward.iter().fold(false, |found, link| found | (link.load(Relaxed) == row as u32)) {
                back[slot].fetch_min(row as u32, Relaxed);
            }
        }
    });
}
