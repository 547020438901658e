//! Round numbers to mark along an axis or a colour bar.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tick {
    /// The position runs from 0 at the low end to 1 at the high end.
    pub at: f32,
    pub text: String,
}

/// Returns up to eight ticks from `low` to `high`, at the multiples of a step that is 1, 2 or 5 times a power of ten.
/// An empty range gets one tick in the middle.
pub fn between(low: f64, high: f64) -> Vec<Tick> {
    let min_step = (high - low) / 7.0;
    if !min_step.is_normal() {
        return vec![Tick { at: 0.5, text: low.to_string() }];
    }
    let exponent = min_step.log10().floor() as i32;
    let power = 10f64.powi(exponent);
    let (step, exponent) = match [power, 2.0 * power, 5.0 * power].into_iter().find(|&step| step >= min_step) {
        Some(step) => (step, exponent),
        None => (10f64.powi(exponent + 1), exponent + 1),
    };

    // Each tick gets as many digits as the step needs. Very large and very small numbers get an exponent.
    let magnitude = low.abs().max(high.abs()).log10().floor() as i32;
    let tick = |multiple: i64| {
        let value = multiple as f64 * step;
        let text = match magnitude {
            _ if multiple == 0 => "0".into(),
            -4..=6 => format!("{value:.*}", (-exponent).max(0) as usize),
            _ => format!("{value:.*e}", (magnitude - exponent).max(0) as usize),
        };
        Tick { at: ((value - low) / (high - low)) as f32, text: text.replace('-', "−") }
    };
    ((low / step).ceil() as i64..=(high / step).floor() as i64).map(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_tell_each_other_apart() {
        let texts = |low, high| Vec::from_iter(between(low, high).into_iter().map(|tick| tick.text)).join(" ");
        assert_eq!(texts(-3.0, 9.0), "−2 0 2 4 6 8");
        assert_eq!(texts(0.101, 0.135), "0.105 0.110 0.115 0.120 0.125 0.130 0.135");
        assert_eq!(texts(1990.0, 2024.0), "1990 1995 2000 2005 2010 2015 2020");
        assert_eq!(texts(0.0, 1.6e9), "0 5.0e8 1.0e9 1.5e9");
        assert_eq!(texts(4.5, 4.5), "4.5");
        assert_eq!(between(10.0, 20.0)[1], Tick { at: 0.2, text: "12".into() });
    }
}
