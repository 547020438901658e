//! The conversion of text to outlines. Letters are set one by one from left to right, with no shaping or kerning.

use std::cell::Cell;

use ttf_parser::{Face, GlyphId, OutlineBuilder};
use zeno::{Command, Point};

use crate::error::{Result, invalid};

const BUILT_IN: &[u8] = include_bytes!("font/Inter-Medium.otf");

pub struct Font<'a> {
    face: Face<'a>,
    /// This is the latest character that was to be drawn and that the font lacks.
    pub missing_glyph: Cell<Option<char>>,
}

impl<'a> Font<'a> {
    /// Parses the bytes of a font file, or the built-in font if there are none.
    pub fn new(bytes: Option<&'a [u8]>) -> Result<Self> {
        let face = Face::parse(bytes.unwrap_or(BUILT_IN), 0)
            .map_err(|error| invalid!("--font is no TrueType or OpenType file: {error}"))?;
        Ok(Self { face, missing_glyph: Cell::new(None) })
    }

    pub fn width(&self, text: &str, size: f32) -> f32 {
        text.chars().map(|letter| self.advance(letter, size)).sum()
    }

    /// Returns the text as one line, cut short with an ellipsis if it is wider than `max_width`.
    pub fn fit(&self, text: &str, size: f32, max_width: f32) -> String {
        let letters = || text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
        let within = |mut max_width: f32| {
            letters().take_while(move |&letter| {
                max_width -= self.advance(letter, size);
                max_width >= 0.0
            })
        };
        if within(max_width).eq(letters()) {
            return letters().collect();
        }
        within(max_width - self.advance('…', size)).chain(['…']).collect()
    }

    fn advance(&self, letter: char, size: f32) -> f32 {
        let advance = self.face.glyph_hor_advance(self.face.glyph_index(letter).unwrap_or_default());
        f32::from(advance.unwrap_or(0)) * size / f32::from(self.face.units_per_em())
    }

    pub fn outline(&self, text: &str, size: f32, baseline: [f32; 2]) -> Vec<Command> {
        let mut pen = Pen { path: vec![], at: baseline, scale: size / f32::from(self.face.units_per_em()) };
        for letter in text.chars() {
            let glyph = self.face.glyph_index(letter).unwrap_or_else(|| {
                self.missing_glyph.set(Some(letter));
                GlyphId(0)
            });
            self.face.outline_glyph(glyph, &mut pen);
            pen.at[0] += self.advance(letter, size);
        }
        pen.path
    }
}

/// The pen collects the outlines of glyphs, and converts them from the font's units, in which y runs up, to pixels.
struct Pen {
    path: Vec<Command>,
    at: [f32; 2],
    scale: f32,
}

impl Pen {
    fn to_pixels(&self, x: f32, y: f32) -> Point {
        Point::new(self.at[0] + x * self.scale, self.at[1] - y * self.scale)
    }
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.push(Command::MoveTo(self.to_pixels(x, y)));
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.push(Command::LineTo(self.to_pixels(x, y)));
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.path.push(Command::QuadTo(self.to_pixels(x1, y1), self.to_pixels(x, y)));
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.path.push(Command::CurveTo(self.to_pixels(x1, y1), self.to_pixels(x2, y2), self.to_pixels(x, y)));
    }

    fn close(&mut self) {
        self.path.push(Command::Close);
    }
}
