//! The legend or colour bar.

use std::cmp::Reverse;

use super::{
    Look,
    canvas::{Canvas, Point, Style},
};
use crate::{
    input::MISSING,
    report::{
        color::{ColorKey, Rgb, SHADES, shade},
        grouped,
        ticks::Tick,
    },
};

/// Sizes in the figure's units.
const TEXT: f32 = 15.0;
const LINE: f32 = 24.0;
const INDENT: f32 = 24.0;
const WIDEST_TEXT: f32 = 240.0;
const BAR_LINES: usize = 12;
/// Of more classes than fit, this many are listed.
const LARGEST: usize = 20;

pub struct Legend<'a> {
    look: &'a Look<'a>,
    lines: Vec<LegendLine<'a>>,
}

enum LegendLine<'a> {
    Heading(String),
    Dot(Rgb, String),
    Arrow(Rgb, String),
    /// It goes on down the blank lines that follow.
    Bar(&'a [Tick], usize),
    Blank,
}

impl<'a> Legend<'a> {
    /// `height` is the room there is, in pixels.
    pub fn new(look: &'a Look, height: f32) -> Self {
        let (coloring, colors) = (look.coloring, &look.colors);
        let fit = |text: &str| look.font.fit(text, TEXT * look.unit, WIDEST_TEXT * look.unit);
        let mut closing = vec![];
        closing.extend(coloring.has_missing.then(|| LegendLine::Dot(look.palette[MISSING as usize], "missing".into())));
        if look.options.anchors {
            closing.extend([LegendLine::Blank, LegendLine::Dot(colors.text, "anchor".into())]);
        }
        if look.options.forces {
            let arrows = [(colors.attraction, "attraction"), (colors.repulsion, "repulsion")];
            closing.extend(
                [LegendLine::Blank]
                    .into_iter()
                    .chain(arrows.map(|(color, name)| LegendLine::Arrow(color, name.into()))),
            );
        }
        let room = ((height / (LINE * look.unit)) as usize).saturating_sub(1 + closing.len()).max(2);

        let mut lines = vec![LegendLine::Heading(fit(&coloring.title))];
        match &coloring.key {
            ColorKey::Scale(ticks) => {
                let length = BAR_LINES.min(room);
                lines.push(LegendLine::Bar(ticks, length));
                lines.extend((1..length).map(|_| LegendLine::Blank));
            }
            ColorKey::Classes(classes) => {
                let mut listed = Vec::from_iter(0..classes.len());
                if classes.len() > room {
                    let count = LARGEST.min(room - 1);
                    listed.select_nth_unstable_by_key(count, |&class| (Reverse(classes[class].1), class));
                    listed.truncate(count);
                    listed.sort_unstable();
                }
                let color = |class: usize| look.palette[usize::from(shade(class as u32 + 1))];
                lines.extend(listed.iter().map(|&class| LegendLine::Dot(color(class), fit(&classes[class].0))));
                let more = classes.len() - listed.len();
                lines.extend((more > 0).then(|| LegendLine::Heading(format!("and {} more", grouped(more)))));
            }
        }
        lines.extend(closing);
        Self { look, lines }
    }

    /// In pixels.
    pub fn size(&self) -> [f32; 2] {
        let text = |text: &str| self.look.font.width(text, TEXT);
        let width = |line: &LegendLine| match line {
            LegendLine::Heading(heading) => text(heading),
            LegendLine::Dot(_, name) | LegendLine::Arrow(_, name) => INDENT + text(name),
            LegendLine::Bar(ticks, _) => INDENT + ticks.iter().map(|tick| text(&tick.text)).fold(0.0, f32::max),
            LegendLine::Blank => 0.0,
        };
        [self.lines.iter().map(width).fold(0.0, f32::max), LINE * self.lines.len() as f32]
            .map(|side| side * self.look.unit)
    }

    pub fn draw(&self, canvas: &mut Canvas, [left, top]: Point) {
        let Look { font, colors, palette, unit, .. } = self.look;
        let label = |canvas: &mut Canvas, text: &str, y: f32| {
            canvas.text(font, text, [left + INDENT * unit, y], Style::new(TEXT * unit, colors.text));
        };
        for (number, line) in self.lines.iter().enumerate() {
            let y = top + (number as f32 + 0.5) * LINE * unit;
            match line {
                LegendLine::Heading(text) => canvas.text(font, text, [left, y], Style::new(TEXT * unit, colors.muted)),
                LegendLine::Dot(color, name) => {
                    canvas.disc([left + 7.0 * unit, y], 6.5 * unit, *color);
                    label(canvas, name, y);
                }
                LegendLine::Arrow(color, name) => {
                    canvas.arrow([left, y], [left + 16.0 * unit, y], 1.5 * unit, *color);
                    label(canvas, name, y);
                }
                LegendLine::Bar(ticks, lines) => {
                    let (top, length) = (y.round(), ((lines - 1) as f32 * LINE * unit).round());
                    let right = left + 14.0 * unit;
                    for step in (0..length as usize).map(|step| step as f32) {
                        let level = SHADES - 1 - (step / length * (SHADES - 1) as f32) as usize;
                        canvas.block([left, top + step], [right, top + step + 1.0], palette[level]);
                    }
                    for tick in *ticks {
                        let y = top + (1.0 - tick.at) * length;
                        canvas.line([right, y], [right + 4.0 * unit, y], *unit, colors.text);
                        label(canvas, &tick.text, y);
                    }
                }
                LegendLine::Blank => {}
            }
        }
    }
}
