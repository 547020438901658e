//! The colours of each theme.

use std::array;

use crate::report::options::Theme;

pub type Rgb = [u8; 3];

/// The length of a palette. Its first colour is for missing values.
pub const SHADES: usize = 256;

/// For the first classes. Neighbours in the list differ in lightness as well as hue, and none is grey.
const LEADING: [u32; 12] = [
    0x2b6fd6, 0xf28a1e, 0x1fa05a, 0xdc3545, 0x8f55d6, 0x17b8cf, 0xe0bb12, 0xf27cc0, 0x94592e, 0x8cc43a, 0x146c78,
    0xa31a72,
];

/// The colours of all that is not data.
pub struct Colors {
    pub paper: Rgb,
    pub text: Rgb,
    pub muted: Rgb,
    pub attraction: Rgb,
    pub repulsion: Rgb,
    missing: Rgb,
}

impl Colors {
    pub fn of(theme: Theme) -> Self {
        let colors = match theme {
            Theme::Light => [0xffffff, 0x16181d, 0x6b7280, 0x0b4fc0, 0xd2301c, 0xbfc3ca],
            Theme::Dark => [0x0d1117, 0xf0f2f5, 0x9098a5, 0x6cb6ff, 0xff8a70, 0x4b525d],
        };
        let [paper, text, muted, attraction, repulsion, missing] = colors.map(rgb);
        Self { paper, text, muted, attraction, repulsion, missing }
    }
}

/// After the leading colours, each is as far as can be from all before it (Glasbey et al., 2007).
pub fn for_classes(theme: Theme) -> [Rgb; SHADES] {
    let steps = || (20..=240).step_by(20);
    let all = steps().flat_map(|red| steps().flat_map(move |green| steps().map(move |blue| [red, green, blue])));
    let mut free = Vec::from_iter(all.filter(|&color| suits_a_class(color)).map(|color| (u32::MAX, color)));
    palette(theme, |class| {
        let farthest = || free.iter().max().map_or([0; 3], |&(_, color)| color);
        let color = LEADING.get(class).copied().map_or_else(farthest, rgb);
        free.iter_mut().for_each(|(nearest, other)| *nearest = difference(color, *other).min(*nearest));
        match theme {
            Theme::Light => color,
            Theme::Dark => color.map(|channel| (30.0 + 0.95 * f32::from(channel)) as u8),
        }
    })
}

/// Whether a colour shows on either paper, and is neither grey like a missing value nor glaring.
fn suits_a_class(color: Rgb) -> bool {
    let [red, green, blue] = color.map(u32::from);
    let (luma, chroma) = ((3 * red + 6 * green + blue) / 10, red.max(green).max(blue) - red.min(green).min(blue));
    (60..=190).contains(&luma) && (60..=180).contains(&chroma)
}

/// Squared, with each channel weighted roughly as the eye weighs it.
fn difference(a: Rgb, b: Rgb) -> u32 {
    (0..3).map(|channel| [3, 4, 2][channel] * u32::from(a[channel].abs_diff(b[channel])).pow(2)).sum()
}

/// Viridis, less the end that would vanish into the paper.
pub fn for_scale(theme: Theme) -> [Rgb; SHADES] {
    let (first, last) = match theme {
        Theme::Light => (0.0, 0.96),
        Theme::Dark => (0.12, 1.0),
    };
    palette(theme, |level| {
        colorous::VIRIDIS.eval_continuous(first + (last - first) * level as f64 / (SHADES - 2) as f64).into_array()
    })
}

fn palette(theme: Theme, mut color: impl FnMut(usize) -> Rgb) -> [Rgb; SHADES] {
    array::from_fn(|shade| shade.checked_sub(1).map_or(Colors::of(theme).missing, &mut color))
}

fn rgb(hex: u32) -> Rgb {
    let [_, red, green, blue] = hex.to_be_bytes();
    [red, green, blue]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_legend_full_of_classes_has_no_two_alike() {
        for theme in [Theme::Light, Theme::Dark] {
            let colors = [&for_classes(theme)[..40], &[Colors::of(theme).paper]].concat();
            let pairs = colors.iter().enumerate().flat_map(|(at, &a)| colors[..at].iter().map(move |&b| (a, b)));
            let gap = |(a, b): (Rgb, Rgb)| (0..3).map(|channel| a[channel].abs_diff(b[channel])).max();
            assert!(pairs.filter_map(gap).min() >= Some(25));
        }
    }
}
