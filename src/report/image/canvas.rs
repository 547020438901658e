//! A buffer of pixels, on which text and shapes are drawn with antialiasing.

use zeno::{Cap, Command, Fill, Join, Mask, PathBuilder, Stroke};

use super::font::Font;
use crate::report::color::Rgb;

/// A capital letter is this tall, as a share of the font's size.
const CAP_HEIGHT: f32 = 0.72;

/// A point is given in pixels, right and down from the top left corner.
pub type Point = [f32; 2];

#[derive(Clone, Copy)]
pub struct TextStyle {
    pub size: f32,
    color: Rgb,
    /// This share of the text lies to the left of its position: 0 aligns it left, 0.5 centers it, and 1 aligns it
    /// right.
    align: f32,
    /// An outline of this colour sets the text off from the points behind it.
    halo: Option<Rgb>,
}

impl TextStyle {
    pub fn new(size: f32, color: Rgb) -> Self {
        Self { size, color, align: 0.0, halo: None }
    }

    pub fn aligned(self, align: f32) -> Self {
        Self { align, ..self }
    }

    pub fn with_halo(self, halo: Rgb) -> Self {
        Self { halo: Some(halo), ..self }
    }
}

pub struct Canvas {
    pub size: [u32; 2],
    /// The pixels are stored line by line, from the top.
    pub pixels: Vec<Rgb>,
}

impl Canvas {
    pub fn new(size: [u32; 2], background: Rgb) -> Self {
        Self { size, pixels: vec![background; size[0] as usize * size[1] as usize] }
    }

    /// Copies `other`, which must fit, so that its top left corner lies at the given pixel.
    pub fn paste(&mut self, other: &Self, [left, top]: [u32; 2]) {
        let width = self.size[0] as usize;
        let other_width = other.size[0] as usize;
        for (line, source) in self.pixels.chunks_mut(width).skip(top as usize).zip(other.pixels.chunks(other_width)) {
            line[left as usize..][..other_width].copy_from_slice(source);
        }
    }

    /// Draws one line of text, so that the middle of its capitals is level with `at`.
    pub fn text(&mut self, font: &Font, text: &str, at: Point, style: TextStyle) {
        let left = at[0] - style.align * font.width(text, style.size);
        let outline = font.outline(text, style.size, [left, (at[1] + CAP_HEIGHT / 2.0 * style.size).round()]);
        if let Some(halo) = style.halo {
            self.paint(&outline, round_stroke(0.28 * style.size), halo);
        }
        self.paint(&outline, Fill::NonZero, style.color);
    }

    pub fn disc(&mut self, middle: Point, radius: f32, color: Rgb) {
        self.paint(vec![].add_circle(middle, radius), Fill::NonZero, color);
    }

    pub fn ring(&mut self, middle: Point, radius: f32, width: f32, color: Rgb) {
        self.paint(vec![].add_circle(middle, radius), round_stroke(width), color);
    }

    pub fn fill_rect(&mut self, from: Point, to: Point, color: Rgb) {
        self.paint(vec![].add_rect(from, to[0] - from[0], to[1] - from[1]), Fill::NonZero, color);
    }

    pub fn stroke_rect(&mut self, from: Point, to: Point, width: f32, color: Rgb) {
        self.paint(vec![].add_rect(from, to[0] - from[0], to[1] - from[1]), round_stroke(width), color);
    }

    pub fn line(&mut self, from: Point, to: Point, width: f32, color: Rgb) {
        self.paint(vec![].move_to(from).line_to(to), round_stroke(width), color);
    }

    pub fn arrow(&mut self, from: Point, to: Point, width: f32, color: Rgb) {
        let [dx, dy] = [from[0] - to[0], from[1] - to[1]];
        // The head is four line widths long, but at most half of the arrow.
        let head = (4.0 * width / dx.hypot(dy)).min(0.5);
        let [left, right] = [-0.5, 0.5].map(|side| [to[0] + head * (dx + side * dy), to[1] + head * (dy - side * dx)]);
        self.paint(
            vec![].move_to(from).line_to(to).move_to(left).line_to(to).line_to(right),
            round_stroke(width),
            color,
        );
    }

    /// Fills or strokes a path, and blends the colour into each pixel by how much of the pixel the path covers.
    fn paint<'a>(&mut self, path: &[Command], style: impl Into<zeno::Style<'a>>, color: Rgb) {
        let style = style.into();
        let bounds = zeno::bounds(path, style, None);
        let clip = |corner: zeno::Point| [(corner.x as u32).min(self.size[0]), (corner.y as u32).min(self.size[1])];
        let [left, top] = clip(bounds.min);
        let [right, bottom] = clip(bounds.max.ceil());
        if left >= right || top >= bottom {
            return;
        }
        let mut mask = Mask::new(path);
        let (coverage, _) =
            mask.style(style).offset([-(left as f32), -(top as f32)]).size(right - left, bottom - top).render();
        let lines = self.pixels.chunks_mut(self.size[0] as usize).skip(top as usize);
        for (line, coverage) in lines.zip(coverage.chunks((right - left) as usize)) {
            for (pixel, &coverage) in
                line[left as usize..].iter_mut().zip(coverage).filter(|(_, coverage)| **coverage > 0)
            {
                blend(pixel, color, f32::from(coverage) / 255.0);
            }
        }
    }
}

pub fn blend(pixel: &mut Rgb, color: Rgb, opacity: f32) {
    for (under, over) in pixel.iter_mut().zip(color) {
        *under = (f32::from(*under) + opacity * (f32::from(over) - f32::from(*under)) + 0.5) as u8;
    }
}

fn round_stroke(width: f32) -> Stroke<'static> {
    *Stroke::new(width).cap(Cap::Round).join(Join::Round)
}
