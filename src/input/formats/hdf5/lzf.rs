//! LZF, the fast compressor that h5py ships.

/// Decompresses `input`, or returns `None` if it is damaged. The output is at most 88 times as long as the input.
pub fn decompress(mut input: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(2 * input.len());
    while let Some(control) = input.split_off_first().map(|&byte| usize::from(byte)) {
        // The top three bits are 0 for a run of literals, and else the length of a copy less 2.
        let mut length = control >> 5;
        if length == 0 {
            out.extend_from_slice(input.split_off(..control + 1)?);
            continue;
        }
        if length == 7 {
            length += usize::from(*input.split_off_first()?);
        }
        let distance = ((control & 31) << 8) + usize::from(*input.split_off_first()?) + 1;
        let start = out.len().checked_sub(distance)?;
        // A copy may overlap its own output, which repeats it.
        let end = out.len() + length + 2;
        while out.len() < end {
            out.extend_from_within(start..out.len().min(start + end - out.len()));
        }
    }
    Some(out)
}
