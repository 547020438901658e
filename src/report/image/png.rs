//! PNG and animated PNG (W3C, third edition), compressed on all cores.
//!
//! On one core, compression would be the longest step of drawing. Strips of the image are therefore deflated
//! separately. Each ends on a byte boundary, so that their concatenation is one valid stream.

use std::io::{self, Write};

use adler2::Adler32;
use flate2::{Compression, Crc, write::DeflateEncoder};
use rayon::prelude::*;

use crate::report::color::Rgb;

/// A strip has this many lines of pixels. The number is fixed, so that the bytes do not depend on the number of
/// threads.
const STRIP_LINES: usize = 64;
/// This is 300 dpi.
const PIXELS_PER_METER: u32 = 11_811;
/// Each frame of an animation shows for this many hundredths of a second, and the last frame for longer.
const FRAME_DELAY: u8 = 12;
const LAST_FRAME_DELAY: u8 = 200;
/// Each line starts with this byte, which says that it is not filtered. A filter would only make scattered dots
/// noisier.
const UNFILTERED: [u8; 1] = [0];

pub struct PngWriter<W> {
    out: W,
    size: [u32; 2],
    frames: u32,
    frames_written: u32,
}

impl<W: Write> PngWriter<W> {
    pub fn new(mut out: W, size: [u32; 2], frames: u32) -> io::Result<Self> {
        out.write_all(b"\x89PNG\r\n\x1a\n")?;
        let mut png = Self { out, size, frames, frames_written: 0 };
        // The pixels have 8 bits each of red, green and blue, and are not interlaced.
        png.write_chunk(b"IHDR", &size, &[8, 2, 0, 0, 0])?;
        png.write_chunk(b"pHYs", &[PIXELS_PER_METER; 2], &[1])?;
        if frames > 1 {
            // A count of 0 plays makes the animation loop for ever.
            png.write_chunk(b"acTL", &[frames, 0], &[])?;
        }
        Ok(png)
    }

    /// Writes the next frame, and ends the file after the last one.
    pub fn write_frame(&mut self, pixels: &[Rgb]) -> io::Result<()> {
        let [width, height] = self.size;
        let frame = self.frames_written;
        let is_last = frame + 1 == self.frames;
        // The fcTL and fdAT chunks start with their numbers in one shared sequence. The IDAT chunk has no number.
        if self.frames > 1 {
            let numbers = [(2 * frame).saturating_sub(1), width, height, 0, 0];
            let delay = if is_last { LAST_FRAME_DELAY } else { FRAME_DELAY };
            // The delay is a fraction of two 16-bit numbers. The last two bytes make the frame replace the one before.
            self.write_chunk(b"fcTL", &numbers, &[0, delay, 0, 100, 0, 0])?;
        }
        let stream = zlib(pixels, width as usize)?;
        match frame {
            0 => self.write_chunk(b"IDAT", &[], &stream)?,
            _ => self.write_chunk(b"fdAT", &[2 * frame], &stream)?,
        }
        self.frames_written += 1;
        if is_last { self.write_chunk(b"IEND", &[], &[]) } else { Ok(()) }
    }

    /// Writes a chunk whose data are the big-endian `numbers` followed by the `bytes`.
    fn write_chunk(&mut self, kind: &[u8; 4], numbers: &[u32], bytes: &[u8]) -> io::Result<()> {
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

/// Returns the lines of an image as a zlib stream.
fn zlib(pixels: &[Rgb], width: usize) -> io::Result<Vec<u8>> {
    fn parts(pixels: &[Rgb], width: usize) -> impl Iterator<Item = &[u8]> {
        pixels.chunks(width).flat_map(|line| [&UNFILTERED, line.as_flattened()])
    }
    let last = pixels.len().div_ceil(STRIP_LINES * width) - 1;
    let deflate = |(number, strip)| {
        let mut encoder = DeflateEncoder::new(vec![], Compression::new(4));
        parts(strip, width).try_for_each(|part| encoder.write_all(part))?;
        if number == last { encoder.finish() } else { encoder.flush_finish() }
    };
    let mut checksum = Adler32::new();
    let ((), strips) = rayon::join(
        || parts(pixels, width).for_each(|part| checksum.write_slice(part)),
        || pixels.par_chunks(STRIP_LINES * width).enumerate().map(deflate).collect::<io::Result<Vec<_>>>(),
    );
    // The zlib header declares deflate with a window of 32 KiB.
    Ok([&[0x78, 0x5e][..], &strips?.concat(), &checksum.checksum().to_be_bytes()].concat())
}
