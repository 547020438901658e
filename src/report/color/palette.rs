//! The colours of each theme.

use std::array;

use crate::report::options::Theme;

pub type Rgb = [u8; 3];

/// A palette has this many colours, of which the first is for missing values.
pub const SHADES: usize = 256;

/// The first classes get these colours. Neighbours in the list differ in lightness as well as hue, and none is grey.
const LEADING_COLORS: [u32; 12] = [
    0x2b6fd6, 0xf28a1e, 0x1fa05a, 0xdc3545, 0x8f55d6, 0x17b8cf, 0xe0bb12, 0xf27cc0, 0x94592e, 0x8cc43a, 0x146c78,
    0xa31a72,
];

/// These are a theme's colours for everything but the points' values.
pub struct ThemeColors {
    pub background: Rgb,
    pub text: Rgb,
    pub muted: Rgb,
    pub attraction: Rgb,
    pub repulsion: Rgb,
    missing: Rgb,
}

impl ThemeColors {
    pub fn of(theme: Theme) -> Self {
        match theme {
            Theme::Light => Self {
                background: rgb(0xffffff),
                text: rgb(0x16181d),
                muted: rgb(0x6b7280),
                attraction: rgb(0x0b4fc0),
                repulsion: rgb(0xd2301c),
                missing: rgb(0xbfc3ca),
            },
            Theme::Dark => Self {
                background: rgb(0x0d1117),
                text: rgb(0xf0f2f5),
                muted: rgb(0x9098a5),
                attraction: rgb(0x6cb6ff),
                repulsion: rgb(0xff8a70),
                missing: rgb(0x4b525d),
            },
        }
    }
}

/// Returns a code's index in the palette. Classes beyond the palette's end reuse its colours, from shade 1 on.
pub fn shade(code: u32) -> u8 {
    code.checked_sub(1).map_or(0, |code| 1 + code % (SHADES as u32 - 1)) as u8
}

/// Returns the level, from 1 to the last shade, that is nearest to a `fraction` of the way along a scale.
pub fn level(fraction: f32) -> u32 {
    (1.5 + fraction.clamp(0.0, 1.0) * (SHADES - 2) as f32) as u32
}

/// Returns the palette for classes. After the leading colours, each is as far as possible from all those before it
/// (Glasbey et al., 2007).
pub fn for_classes(theme: Theme) -> [Rgb; SHADES] {
    let steps = || (20..=240).step_by(20);
    let all = steps().flat_map(|red| steps().flat_map(move |green| steps().map(move |blue| [red, green, blue])));
    // Each candidate is paired with its distance to the nearest colour that has been chosen.
    let mut candidates = Vec::from_iter(all.filter(|&color| suits_a_class(color)).map(|color| (u32::MAX, color)));
    palette(theme, |class| {
        let farthest = || candidates.iter().max().map_or([0; 3], |&(_, color)| color);
        let color = LEADING_COLORS.get(class).copied().map_or_else(farthest, rgb);
        for (nearest, other) in &mut candidates {
            *nearest = squared_distance(color, *other).min(*nearest);
        }
        match theme {
            Theme::Light => color,
            Theme::Dark => color.map(|channel| (30.0 + 0.95 * f32::from(channel)) as u8),
        }
    })
}

/// Tells whether a colour shows on both backgrounds, and is neither glaring nor grey like a missing value.
fn suits_a_class(color: Rgb) -> bool {
    let [red, green, blue] = color.map(u32::from);
    let luma = (3 * red + 6 * green + blue) / 10;
    let chroma = red.max(green).max(blue) - red.min(green).min(blue);
    (60..=190).contains(&luma) && (60..=180).contains(&chroma)
}

/// Returns the squared distance between two colours, with each channel weighted roughly as the eye weighs it.
fn squared_distance(a: Rgb, b: Rgb) -> u32 {
    (0..3).map(|channel| [3, 4, 2][channel] * u32::from(a[channel].abs_diff(b[channel])).pow(2)).sum()
}

/// Returns the palette for a scale, which is viridis without the end that would vanish into the background.
pub fn for_scale(theme: Theme) -> [Rgb; SHADES] {
    let (first, last) = match theme {
        Theme::Light => (0.0, 0.96),
        Theme::Dark => (0.12, 1.0),
    };
    palette(theme, |level| {
        colorous::VIRIDIS.eval_continuous(first + (last - first) * level as f64 / (SHADES - 2) as f64).into_array()
    })
}

/// Builds a palette from the colour of missing values, followed by `color(0)`, `color(1)` and so on.
fn palette(theme: Theme, mut color: impl FnMut(usize) -> Rgb) -> [Rgb; SHADES] {
    array::from_fn(|shade| shade.checked_sub(1).map_or(ThemeColors::of(theme).missing, &mut color))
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
            let colors = [&for_classes(theme)[..40], &[ThemeColors::of(theme).background]].concat();
            let pairs = colors.iter().enumerate().flat_map(|(at, &a)| colors[..at].iter().map(move |&b| (a, b)));
            let gap = |(a, b): (Rgb, Rgb)| (0..3).map(|channel| a[channel].abs_diff(b[channel])).max();
            assert!(pairs.filter_map(gap).min() >= Some(25));
        }
    }
}
