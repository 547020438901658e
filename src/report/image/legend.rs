//! The legend or colour bar.

use std::cmp::Reverse;

use super::{
    canvas::{Canvas, Point, TextStyle},
    style::FigureStyle,
};
use crate::{
    input::MISSING,
    report::{
        color::{ColorKey, Rgb, SHADES, shade},
        format::format_count,
        ticks::Tick,
    },
};

// These sizes are in the units of `FigureStyle::unit`.
const TEXT_SIZE: f32 = 15.0;
const LINE_HEIGHT: f32 = 24.0;
const INDENT: f32 = 24.0;
const MAX_TEXT_WIDTH: f32 = 240.0;

/// The colour bar is as tall as this many lines, if there is room.
const BAR_LINES: usize = 12;
/// If the classes do not all fit, at most this many of the largest are listed.
const LARGEST_CLASSES: usize = 20;

pub struct Legend<'a> {
    style: &'a FigureStyle<'a>,
    lines: Vec<LegendLine<'a>>,
}

enum LegendLine<'a> {
    Heading(String),
    Dot(Rgb, String),
    Arrow(Rgb, String),
    /// The colour bar spans `lines` lines, which are this one and the blank ones that follow it.
    Bar {
        ticks: &'a [Tick],
        lines: usize,
    },
    Blank,
}

impl<'a> Legend<'a> {
    /// Lays out a legend for a space that is `height` pixels tall.
    pub fn new(style: &'a FigureStyle, height: f32) -> Self {
        let FigureStyle { coloring, colors, .. } = style;
        let fit = |text: &str| style.font.fit(text, TEXT_SIZE * style.unit, MAX_TEXT_WIDTH * style.unit);
        let mut footer = vec![];
        if coloring.has_missing {
            footer.push(LegendLine::Dot(style.palette[MISSING as usize], "missing".into()));
        }
        if style.options.anchors {
            footer.extend([LegendLine::Blank, LegendLine::Dot(colors.text, "anchor".into())]);
        }
        if style.options.forces {
            footer.extend([
                LegendLine::Blank,
                LegendLine::Arrow(colors.attraction, "attraction".into()),
                LegendLine::Arrow(colors.repulsion, "repulsion".into()),
            ]);
        }
        let free_lines = ((height / (LINE_HEIGHT * style.unit)) as usize).saturating_sub(1 + footer.len()).max(2);

        let mut lines = vec![LegendLine::Heading(fit(&coloring.title))];
        match &coloring.key {
            ColorKey::Scale(ticks) => {
                let length = BAR_LINES.min(free_lines);
                lines.push(LegendLine::Bar { ticks, lines: length });
                lines.extend((1..length).map(|_| LegendLine::Blank));
            }
            ColorKey::Classes { names, counts } => {
                let mut listed = Vec::from_iter(0..names.len());
                if names.len() > free_lines {
                    let count = LARGEST_CLASSES.min(free_lines - 1);
                    listed.select_nth_unstable_by_key(count, |&class| (Reverse(counts[class]), class));
                    listed.truncate(count);
                    listed.sort_unstable();
                }
                let color = |class: usize| style.palette[usize::from(shade(class as u32 + 1))];
                lines.extend(listed.iter().map(|&class| LegendLine::Dot(color(class), fit(&names[class]))));
                let more = names.len() - listed.len();
                if more > 0 {
                    lines.push(LegendLine::Heading(format!("and {} more", format_count(more))));
                }
            }
        }
        lines.extend(footer);
        Self { style, lines }
    }

    /// Returns the width and height in pixels.
    pub fn size(&self) -> [f32; 2] {
        let text = |text: &str| self.style.font.width(text, TEXT_SIZE);
        let width = |line: &LegendLine| match line {
            LegendLine::Heading(heading) => text(heading),
            LegendLine::Dot(_, name) | LegendLine::Arrow(_, name) => INDENT + text(name),
            LegendLine::Bar { ticks, .. } => INDENT + ticks.iter().map(|tick| text(&tick.text)).fold(0.0, f32::max),
            LegendLine::Blank => 0.0,
        };
        [self.lines.iter().map(width).fold(0.0, f32::max), LINE_HEIGHT * self.lines.len() as f32]
            .map(|side| side * self.style.unit)
    }

    pub fn draw(&self, canvas: &mut Canvas, [left, top]: Point) {
        let FigureStyle { font, colors, palette, unit, .. } = self.style;
        let label = |canvas: &mut Canvas, text: &str, y: f32| {
            canvas.text(font, text, [left + INDENT * unit, y], TextStyle::new(TEXT_SIZE * unit, colors.text));
        };
        for (number, line) in self.lines.iter().enumerate() {
            let y = top + (number as f32 + 0.5) * LINE_HEIGHT * unit;
            match line {
                LegendLine::Heading(text) => {
                    canvas.text(font, text, [left, y], TextStyle::new(TEXT_SIZE * unit, colors.muted))
                }
                LegendLine::Dot(color, name) => {
                    canvas.disc([left + 7.0 * unit, y], 6.5 * unit, *color);
                    label(canvas, name, y);
                }
                LegendLine::Arrow(color, name) => {
                    canvas.arrow([left, y], [left + 16.0 * unit, y], 1.5 * unit, *color);
                    label(canvas, name, y);
                }
                LegendLine::Bar { ticks, lines } => {
                    let top = y.round();
                    let length = ((lines - 1) as f32 * LINE_HEIGHT * unit).round();
                    let right = left + 14.0 * unit;
                    for step in (0..length as usize).map(|step| step as f32) {
                        let level = SHADES - 1 - (step / length * (SHADES - 1) as f32) as usize;
                        canvas.fill_rect([left, top + step], [right, top + step + 1.0], palette[level]);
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
