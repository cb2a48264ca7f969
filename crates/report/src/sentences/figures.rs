//! Ratios, intervals and latencies in words. Every interval is written here.

use crate::policy::ROUGHLY_SAME;
use results::analysis::{Effect, Estimate, Measure};
use system::units::{percent, significant};

/// "a to b", or one of them where they read alike.
pub fn span(low: String, high: String) -> String {
    if low == high {
        low
    } else {
        format!("{low} to {high}")
    }
}

/// A ratio as a change in percent, with its sign.
pub fn signed(ratio: f64) -> String {
    match ((ratio - 1.0) * 100.0).round() as i64 {
        -100 => format!("-{}", percent(ratio)),
        change => format!("{change:+}%"),
    }
}

/// How far the bounds of a ratio that is clear of 1 lie from it, rounded outward: "10 to 14%".
fn distance((low, high): (f64, f64)) -> String {
    let (near, far) = if low > 1.0 {
        (low - 1.0, high - 1.0)
    } else {
        (1.0 - high, 1.0 - low)
    };
    span(
        format!("{:.0}", (near * 100.0 + 1e-9).floor()),
        format!("{:.0}", (far * 100.0 - 1e-9).ceil()),
    ) + "%"
}

/// The most that a ratio's interval allows a thing to be slower by.
fn at_worst(ratio: Estimate) -> String {
    format!(
        "{:.0}%",
        (100.0 * (1.0 - ratio.bounds().0) - 1e-9).ceil().max(1.0)
    )
}

/// "12% slower (10 to 14%)", "about 5% faster", and so on.
pub fn compared(ratio: Estimate) -> String {
    let way = if ratio.median < 1.0 {
        "slower"
    } else {
        "faster"
    };
    let amount = percent(ratio.median);

    match (Effect::of(ratio), ratio.interval) {
        (Effect::Rough, _) if (ratio.median - 1.0).abs() < ROUGHLY_SAME => "about as fast".into(),
        (Effect::Same, _) => "about as fast".into(),
        (Effect::AtMostSlower, _) => format!("at most {} slower", at_worst(ratio)),
        (Effect::Slower | Effect::Faster, Some(bounds)) if distance(bounds) == amount => {
            format!("{amount} {way}")
        }
        (Effect::Slower | Effect::Faster, Some(bounds)) => {
            format!("{amount} {way} ({})", distance(bounds))
        }
        (_, Some((low, _))) if low > 1.0 => {
            format!("at least {:.0}% faster", (100.0 * (low - 1.0)).floor())
        }
        (_, Some((_, high))) if high < 1.0 => {
            format!("at least {:.0}% slower", (100.0 * (1.0 - high)).floor())
        }
        (_, Some(_)) => "not measurably different, in samples that vary widely".into(),
        (_, None) => format!("about {amount} {way}"),
    }
}

/// "1.27 times (1.21 to 1.34)", for evidence.
pub fn times(ratio: Estimate) -> String {
    let interval = ratio
        .interval
        .map(|(low, high)| format!(" ({})", span(format!("{low:.2}"), format!("{high:.2}"))));
    format!("{:.2} times{}", ratio.median, interval.unwrap_or_default())
}

fn in_unit(micros: f64, digits: i32) -> String {
    match micros {
        ..999.5 => format!("{} µs", significant(micros, digits)),
        ..999_500.0 => format!("{} ms", significant(micros / 1e3, digits)),
        _ => format!("{} s", significant(micros / 1e6, digits)),
    }
}

/// A time in microseconds, in the unit that suits it.
pub fn latency(micros: f64) -> String {
    in_unit(micros, 2)
}

/// The same, with digits enough to agree with a change beside it.
pub fn precise_latency(micros: f64) -> String {
    in_unit(micros, 3)
}

/// The ratio of two figures as they are shown, given how much better the first is.
pub fn as_shown(ratio: Estimate, measure: Measure) -> Estimate {
    if measure == Measure::Speed {
        ratio
    } else {
        ratio.map(f64::recip)
    }
}

/// A change as a table shows it.
pub fn mark(ratio: Estimate, measure: Measure) -> String {
    let shown = as_shown(ratio, measure);
    match Effect::of(ratio) {
        Effect::Slower | Effect::Faster | Effect::Rough => signed(shown.median),
        Effect::Same => "~0".into(),
        Effect::AtMostSlower if measure == Measure::Speed => format!("<{}", at_worst(ratio)),
        Effect::AtMostSlower => format!(
            "<{:.0}%",
            (100.0 * (shown.bounds().1 - 1.0)).ceil().max(1.0)
        ),
        Effect::Unknown => "?".into(),
    }
}

/// A clear difference, to follow a kind of work: "are 12% slower (10 to 14%)", "take 30% longer (25 to 36%)".
pub fn differs(ratio: Estimate, measure: Measure) -> String {
    if measure == Measure::Speed {
        return format!("are {}", compared(ratio));
    }
    let shown = as_shown(ratio, measure);
    let way = if shown.median > 1.0 {
        "longer"
    } else {
        "less time"
    };
    format!(
        "take {} {way} ({})",
        percent(shown.median),
        distance(shown.bounds())
    )
}

/// What is added to a latency, or `None` if its samples vary too much to say. `whole` is that latency.
pub fn added(micros: Estimate, whole: f64) -> Option<String> {
    Some(match micros.interval {
        None if micros.median <= 0.0 => "nothing".into(),
        None => format!("about {}", latency(micros.median)),
        Some((_, high)) if high <= 0.0 => "nothing".into(),
        Some((low, high)) if low <= 0.0 && high <= whole / 2.0 => {
            format!("at most {}", latency(high))
        }
        Some((low, _)) if low <= 0.0 => return None,
        Some((low, high)) if latency(low) == latency(high) => latency(low),
        Some((low, high)) => format!(
            "{} ({})",
            latency(micros.median),
            span(latency(low), latency(high))
        ),
    })
}
