//! PNG and animated PNG (W3C, third edition), compressed on all cores.
//!
//! Compression would otherwise be the longest step of drawing. Strips of the image are deflated
//! apart, each ending on a byte, so that laid end to end they are one stream.

use std::io::{
    Write, {self},
};

use adler2::Adler32;
use flate2::{Compression, Crc, write::DeflateEncoder};
use rayon::prelude::*;

use crate::report::color::Rgb;

/// The lines in a strip. It is fixed, so that the bytes do not depend on the number of threads.
const STRIP: usize = 64;
/// 300 to the inch.
const PIXELS_PER_METER: u32 = 11_811;
/// How long each frame of an animation shows, and its last, in hundredths of a second.
const DELAYS: [u8; 2] = [12, 200];
/// A line's first byte, which says that it is not filtered: a filter only makes scattered dots noisier.
const UNFILTERED: [u8; 1] = [0];

pub struct Png<W> {
    out: W,
    size: [u32; 2],
    frames: u32,
    frames_written: u32,
}

impl<W: Write> Png<W> {
    pub fn new(mut out: W, size: [u32; 2], frames: u32) -> io::Result<Self> {
        out.write_all(b"\x89PNG\r\n\x1a\n")?;
        let mut png = Self { out, size, frames, frames_written: 0 };
        // 8 bits each of red, green and blue, not interlaced.
        png.chunk(b"IHDR", &size, &[8, 2, 0, 0, 0])?;
        png.chunk(b"pHYs", &[PIXELS_PER_METER; 2], &[1])?;
        if frames > 1 {
            // It plays without end.
            png.chunk(b"acTL", &[frames, 0], &[])?;
        }
        Ok(png)
    }

    /// The last frame ends the file.
    pub fn add(&mut self, pixels: &[Rgb]) -> io::Result<()> {
        let ([width, height], frame) = (self.size, self.frames_written);
        let is_last = frame + 1 == self.frames;
        // Every chunk of an animation but IDAT has a number in one sequence.
        if self.frames > 1 {
            let numbers = [(2 * frame).saturating_sub(1), width, height, 0, 0];
            self.chunk(b"fcTL", &numbers, &[0, DELAYS[usize::from(is_last)], 0, 100, 0, 0])?;
        }
        let stream = zlib(pixels, width as usize)?;
        match frame {
            0 => self.chunk(b"IDAT", &[], &stream)?,
            _ => self.chunk(b"fdAT", &[2 * frame], &stream)?,
        }
        self.frames_written += 1;
        if is_last { self.chunk(b"IEND", &[], &[]) } else { Ok(()) }
    }

    fn chunk(&mut self, kind: &[u8; 4], numbers: &[u32], bytes: &[u8]) -> io::Result<()> {
        let numbers = Vec::from_iter(numbers.iter().flat_map(|number| number.to_be_bytes()));
        self.out.write_all(&((numbers.len() + bytes.len()) as u32).to_be_bytes())?;
        let mut crc = Crc::new();
        for part in [kind, &numbers[..], bytes] {
            crc.update(part);
            self.out.write_all(part)?;
        }
        self.out.write_all(&crc.sum().to_be_bytes())
    }
}

fn zlib(pixels: &[Rgb], width: usize) -> io::Result<Vec<u8>> {
    fn parts(pixels: &[Rgb], width: usize) -> impl Iterator<Item = &[u8]> {
        pixels.chunks(width).flat_map(|line| [&UNFILTERED, line.as_flattened()])
    }
    let last = pixels.len().div_ceil(STRIP * width) - 1;
    let deflate = |(number, strip)| {
        let mut encoder = DeflateEncoder::new(vec![], Compression::new(4));
        parts(strip, width).try_for_each(|part| encoder.write_all(part))?;
        if number == last { encoder.finish() } else { encoder.flush_finish() }
    };
    let mut checksum = Adler32::new();
    let ((), strips) = rayon::join(
        || parts(pixels, width).for_each(|part| checksum.write_slice(part)),
        || pixels.par_chunks(STRIP * width).enumerate().map(deflate).collect::<io::Result<Vec<_>>>(),
    );
    // The header says deflate with a window of 32 kB.
    Ok([&[0x78, 0x5e][..], &strips?.concat(), &checksum.checksum().to_be_bytes()].concat())
}
