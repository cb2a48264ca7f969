//! Sizes, times and speeds: how they are typed and how they are shown.

use crate::macros::deserialize_as_text;
use crate::text::excerpt;
use lazy_regex::regex;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

pub const MIB: u64 = 1 << 20;
/// The unit of every position in a device-mapper table, whatever the sector size.
pub const SECTOR: u64 = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Bytes(pub u64);
deserialize_as_text!(Bytes);

impl Bytes {
    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn sectors(self) -> u64 {
        self.0 / SECTOR
    }

    pub fn round_down(self, unit: u64) -> Self {
        Self(self.0 - self.0 % unit)
    }
}

impl FromStr for Bytes {
    type Err = String;

    /// Every suffix is a power of 1024, as in fio.
    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || {
            format!(
                "`{}` is not a size; write it like 4096, 64k or 1g",
                excerpt(text)
            )
        };
        if let Ok(number @ ..=0x1000_0000_0000_0000) = text.parse::<u64>() {
            return Ok(Self(number));
        }
        let parts =
            regex!(r"(?i)^([0-9]+(?:\.[0-9]+)?) ?(?:([kmgt])(?:i?b)?|b)?$").captures(text.trim());
        let parts = parts.ok_or_else(bad)?;
        let power = parts
            .get(2)
            .and_then(|unit| "kmgt".find(&unit.as_str().to_lowercase()))
            .map_or(0, |at| at + 1);
        let value = parts[1].parse::<f64>().map_err(|_| bad())? * (1u64 << (10 * power)) as f64;
        if value.fract() != 0.0 || value > 1e18 {
            Err(bad())
        } else {
            Ok(Self(value as u64))
        }
    }
}

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog2() / 10).min(4);
        let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
        let value = self.0 as f64 / (1u64 << (10 * power)) as f64;
        match power {
            1 if value.fract() != 0.0 => write!(f, "{} B", self.0),
            _ if value.fract() == 0.0 => write!(f, "{value} {unit}"),
            _ => write!(f, "{} {unit}", significant(value, 3)),
        }
    }
}

/// A length of time above zero. A bare number counts seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde_with::SerializeDisplay)]
pub struct Time(pub Duration);
deserialize_as_text!(Time);

impl Time {
    pub const fn millis(count: u64) -> Self {
        Self(Duration::from_millis(count))
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.trim().parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text.trim()).ok(),
        };
        let allowed = Duration::from_millis(1)..=Duration::from_secs(30 * 86400);
        let bad = || {
            format!(
                "`{}` is not a time from 1ms to 30days; write it like 100ms, 2s or 5m",
                excerpt(text)
            )
        };
        parsed
            .filter(|time| allowed.contains(time))
            .map(Self)
            .ok_or_else(bad)
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A time to wait, no more exact than an estimate is.
pub fn about(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..9.95 => format!("{seconds:.1} s"),
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        seconds @ ..600.0 => format!("{:.1} min", seconds / 60.0),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

/// "about 3.5 s", for an estimate in seconds.
pub fn about_seconds(seconds: f64) -> String {
    match Duration::try_from_secs_f64(seconds) {
        Ok(time) if seconds >= 0.1 => format!("about {}", about(time)),
        Err(_) if seconds > 0.0 => "years".into(),
        _ => "under 0.1 s".into(),
    }
}

/// Bytes per second.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Speed(pub f64);

impl Speed {
    pub fn mib(self) -> f64 {
        self.0 / MIB as f64
    }
}

impl FromStr for Speed {
    type Err = String;

    /// Disks are sold in powers of 1000, so here `MB/s` means that, and `MiB/s` or a bare `m` means 1024.
    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || {
            format!(
                "`{}` is not a speed; write it like 550MB/s or 3GiB/s",
                excerpt(text)
            )
        };
        let parts =
            regex!(r"(?i)^([0-9]+(?:\.[0-9]+)?) ?([kmgt])(ib|b)?(?:/s)?$").captures(text.trim());
        let parts = parts.ok_or_else(bad)?;
        let base: f64 = if parts.get(3).is_some_and(|unit| unit.len() == 1) {
            1000.0
        } else {
            1024.0
        };
        let power = "kmgt".find(&parts[2].to_lowercase()).ok_or_else(bad)? + 1;
        let value = parts[1].parse::<f64>().map_err(|_| bad())? * base.powi(power as i32);
        if value > 0.0 && value.is_finite() {
            Ok(Self(value))
        } else {
            Err(bad())
        }
    }
}

impl Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} MiB/s", significant(self.mib(), 3))
    }
}

/// How close a figure is wanted.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Percent(pub f64);
deserialize_as_text!(Percent);

impl Percent {
    pub fn share(self) -> f64 {
        self.0 / 100.0
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text
            .trim()
            .trim_end_matches('%')
            .trim()
            .replace(',', ".")
            .parse()
            .ok();
        let number = number.filter(|number| (0.1..=50.0).contains(number));
        number.map(Self).ok_or_else(|| {
            format!(
                "`{}` is not a percentage from 0.1 to 50; write it like 3 or 1.5%",
                excerpt(text)
            )
        })
    }
}

impl Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

/// A ratio as a change in percent, without its sign.
pub fn percent(ratio: f64) -> String {
    let change = (ratio - 1.0).abs() * 100.0;
    // A loss of 100% would mean that nothing moved at all.
    if (f64::MIN_POSITIVE..=0.005).contains(&ratio) {
        return format!("{:.1}%", change.min(99.9));
    }
    format!("{change:.0}%")
}

/// `value` rounded to so many digits, never in exponent form.
pub fn significant(value: f64, digits: i32) -> String {
    if value == 0.0 || !value.is_finite() {
        return format!("{value}");
    }
    let rounded: f64 = format!("{value:.0$e}", digits.max(1) as usize - 1)
        .parse()
        .unwrap_or(value);
    let decimals = digits - 1 - rounded.abs().log10().floor() as i32;
    format!("{rounded:.0$}", decimals.clamp(0, 9) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_fio_reads_them() {
        for (text, bytes) in [
            ("4096", 4096),
            ("4k", 4096),
            ("4 KiB", 4096),
            ("1.5M", 3 << 19),
            ("1GB", 1 << 30),
        ] {
            assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
        }
        for text in [
            "",
            "-1",
            "0.5",
            "4x",
            "99999999999999999999999",
            "18446744073709551615",
        ] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn speeds_tell_megabytes_from_mebibytes() {
        assert_eq!("550MB/s".parse(), Ok(Speed(550e6)));
        assert_eq!("2 MiB/s".parse(), Ok(Speed(2097152.0)));
        assert!("550".parse::<Speed>().is_err());
    }

    #[test]
    fn times_are_positive_and_finite() {
        assert_eq!("0.25".parse(), Ok(Time::millis(250)));
        assert_eq!("2m".parse(), Ok(Time::millis(120_000)));
        assert!(
            ["0", "-1", "nan", "inf", "1e30"]
                .iter()
                .all(|text| text.parse::<Time>().is_err())
        );
    }

    #[test]
    fn a_speed_above_zero_is_never_a_loss_of_everything() {
        let shown = [0.006, 0.005, 0.003, 1e-6, 2.0].map(percent);
        assert_eq!(shown, ["99%", "99.5%", "99.7%", "99.9%", "100%"]);
    }

    #[test]
    fn rounding_keeps_the_digits_asked_for() {
        assert_eq!(
            [12345.0, 9.996, 0.04567].map(|value| significant(value, 3)),
            ["12300", "10.0", "0.0457"]
        );
        assert_eq!(
            [512, 1420, 4096, 17301504].map(|n| Bytes(n).to_string()),
            ["512 B", "1420 B", "4 KiB", "16.5 MiB"]
        );
    }
}
