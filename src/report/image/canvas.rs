//! Text, lines and boxes on pixels.

use zeno::{Cap, Command, Fill, Join, Mask, PathBuilder, Stroke};

use super::font::Font;
use crate::report::color::Rgb;

/// The height of a capital, as a share of the font's size.
const CAP_HEIGHT: f32 = 0.72;

/// In pixels, from the top left corner.
pub type Point = [f32; 2];

#[derive(Clone, Copy)]
pub struct Style {
    pub size: f32,
    color: Rgb,
    /// How much of the text lies left of its place: 0, a half or 1.
    align: f32,
    /// An outline that sets the text off from points behind it.
    halo: Option<Rgb>,
}

impl Style {
    pub fn new(size: f32, color: Rgb) -> Self {
        Self { size, color, align: 0.0, halo: None }
    }

    pub fn aligned(self, align: f32) -> Self {
        Self { align, ..self }
    }

    pub fn on(self, halo: Rgb) -> Self {
        Self { halo: Some(halo), ..self }
    }
}

pub struct Canvas {
    pub size: [u32; 2],
    /// Line by line, from the top.
    pub pixels: Vec<Rgb>,
}

impl Canvas {
    pub fn new(size: [u32; 2], paper: Rgb) -> Self {
        Self { size, pixels: vec![paper; size[0] as usize * size[1] as usize] }
    }

    /// `other` must fit.
    pub fn paste(&mut self, other: &Self, [left, top]: [u32; 2]) {
        let (ours, theirs) = (self.size[0] as usize, other.size[0] as usize);
        for (line, source) in self.pixels.chunks_mut(ours).skip(top as usize).zip(other.pixels.chunks(theirs)) {
            line[left as usize..][..theirs].copy_from_slice(source);
        }
    }

    /// The middle of the capitals lies level with `at`.
    pub fn text(&mut self, font: &Font, text: &str, at: Point, style: Style) {
        let left = at[0] - style.align * font.width(text, style.size);
        let outline = font.outline(text, style.size, [left, (at[1] + CAP_HEIGHT / 2.0 * style.size).round()]);
        if let Some(halo) = style.halo {
            self.paint(&outline, pen(0.28 * style.size), halo);
        }
        self.paint(&outline, Fill::NonZero, style.color);
    }

    pub fn disc(&mut self, middle: Point, radius: f32, color: Rgb) {
        self.paint(vec![].add_circle(middle, radius), Fill::NonZero, color);
    }

    pub fn ring(&mut self, middle: Point, radius: f32, width: f32, color: Rgb) {
        self.paint(vec![].add_circle(middle, radius), pen(width), color);
    }

    pub fn block(&mut self, from: Point, to: Point, color: Rgb) {
        self.paint(vec![].add_rect(from, to[0] - from[0], to[1] - from[1]), Fill::NonZero, color);
    }

    pub fn frame(&mut self, from: Point, to: Point, width: f32, color: Rgb) {
        self.paint(vec![].add_rect(from, to[0] - from[0], to[1] - from[1]), pen(width), color);
    }

    pub fn line(&mut self, from: Point, to: Point, width: f32, color: Rgb) {
        self.paint(vec![].move_to(from).line_to(to), pen(width), color);
    }

    pub fn arrow(&mut self, from: Point, to: Point, width: f32, color: Rgb) {
        let [dx, dy] = [from[0] - to[0], from[1] - to[1]];
        let head = (4.0 * width / dx.hypot(dy)).min(0.5);
        let [left, right] = [-0.5, 0.5].map(|side| [to[0] + head * (dx + side * dy), to[1] + head * (dy - side * dx)]);
        self.paint(vec![].move_to(from).line_to(to).move_to(left).line_to(to).line_to(right), pen(width), color);
    }

    fn paint<'a>(&mut self, path: &[Command], style: impl Into<zeno::Style<'a>>, color: Rgb) {
        let style = style.into();
        let bounds = zeno::bounds(path, style, None);
        let clip = |corner: zeno::Point| [(corner.x as u32).min(self.size[0]), (corner.y as u32).min(self.size[1])];
        let ([left, top], [right, bottom]) = (clip(bounds.min), clip(bounds.max.ceil()));
        if left >= right || top >= bottom {
            return;
        }
        let mut mask = Mask::new(path);
        let (cover, _) =
            mask.style(style).offset([-(left as f32), -(top as f32)]).size(right - left, bottom - top).render();
        let lines = self.pixels.chunks_mut(self.size[0] as usize).skip(top as usize);
        for (line, cover) in lines.zip(cover.chunks((right - left) as usize)) {
            for (pixel, &cover) in line[left as usize..].iter_mut().zip(cover).filter(|(_, cover)| **cover > 0) {
                blend(pixel, color, f32::from(cover) / 255.0);
            }
        }
    }
}

pub fn blend(pixel: &mut Rgb, color: Rgb, opacity: f32) {
    for (under, over) in pixel.iter_mut().zip(color) {
        *under = (f32::from(*under) + opacity * (f32::from(over) - f32::from(*under)) + 0.5) as u8;
    }
}

fn pen(width: f32) -> Stroke<'static> {
    *Stroke::new(width).cap(Cap::Round).join(Join::Round)
}
