//! Makes the links of a refinement.

use crate::{
    device::{
        DeviceMatrix, LINKS, TopK,
        cuda::{
            Cuda,
            arguments::{LINK_BACK, LINK_FORWARD, LinkArguments},
            kernel::Launch,
        },
    },
    error::Result,
};

pub fn link_forward(cuda: &Cuda, TopK { keys, k, .. }: &TopK<Cuda>) -> Result<DeviceMatrix<Cuda, u32>> {
    let links = cuda.matrix(keys.rows, LINKS)?;
    let arguments = LinkArguments {
        keys: keys.input(),
        links: links.output(),
        rows: keys.rows as u32,
        k: *k as u32,
        key_stride: keys.width as u32,
    };
    cuda.launch(&LINK_FORWARD, Launch::threads(keys.rows * LINKS), arguments).map(|()| links)
}

pub fn link_back(cuda: &Cuda, links: &mut DeviceMatrix<Cuda, u32>) -> Result<()> {
    let arguments = LinkArguments { links: links.output(), rows: links.rows as u32, ..LinkArguments::default() };
    cuda.launch(&LINK_BACK, Launch::threads(links.rows * LINKS / 2), arguments)
}
