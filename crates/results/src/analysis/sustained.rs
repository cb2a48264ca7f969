//! What a disk's speed did as more and more was written.

use super::stats;
use crate::policy::{FALLEN, STEADY_RANGE, STEADY_ROUNDS, STEADY_TREND};
use crate::record::{Entry, Record, Stretch};
use system::units::{Bytes, Speed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Course {
    /// It fell after so many bytes, and is steady.
    Settled {
        after: Bytes,
    },
    /// It is steady, and never fell. A buffer is steady too, while it lasts.
    Held,
    Unsteady,
}

#[derive(Clone, Debug)]
pub struct Curve {
    /// The unencrypted speed of each stretch, with all that had been written at its end.
    pub points: Vec<(Bytes, Speed)>,
    pub first: Speed,
    pub last: Speed,
    pub written: Bytes,
    pub course: Course,
}

fn is_steady(speeds: &[f64]) -> bool {
    let mean = speeds.iter().sum::<f64>() / STEADY_ROUNDS as f64;
    let (least, most) = stats::range(speeds.iter().copied());

    let places = || (0..STEADY_ROUNDS).map(|place| place as f64 - (STEADY_ROUNDS - 1) as f64 / 2.0);
    let slope = places()
        .zip(speeds)
        .map(|(place, speed)| place * speed)
        .sum::<f64>()
        / places().map(|place| place * place).sum::<f64>();
    speeds.len() == STEADY_ROUNDS
        && most - least <= STEADY_RANGE * mean
        && slope.abs() * (STEADY_ROUNDS - 1) as f64 <= STEADY_TREND * mean
}

impl Curve {
    pub fn of(record: &Record) -> Option<Self> {
        let mut points = Vec::new();
        let mut written = 0u64;
        let mut leading = None;
        for entry in &record.entries {
            if let Entry::Stretch(Stretch { bytes, seconds }) = *entry {
                written = written.saturating_add(bytes);
                points.push((Bytes(written), Speed(bytes as f64 / seconds)));
            } else if let Entry::Sample(sample) = entry {
                written = written.saturating_add(sample.bytes);
                leading.get_or_insert(points.len().saturating_sub(1));
            }
        }

        // Later stretches follow a cipher's, in which the disk may have recovered.
        let speeds: Vec<f64> = points
            .iter()
            .take(leading.unwrap_or(usize::MAX))
            .map(|(_, speed)| speed.0)
            .collect();
        let window = &speeds[speeds.len().saturating_sub(STEADY_ROUNDS)..];
        let first = *speeds.first()?;
        let last = stats::median(window.iter().copied())?;

        let course = match speeds
            .iter()
            .rposition(|speed| *speed > (first + last) / 2.0)
        {
            _ if !is_steady(window) => Course::Unsteady,
            Some(fast) if last < FALLEN * first => Course::Settled {
                after: points[fast].0,
            },
            _ => Course::Held,
        };
        Some(Self {
            points,
            first: Speed(first),
            last: Speed(last),
            written: Bytes(written),
            course,
        })
    }

    pub fn has_settled(record: &Record) -> bool {
        Self::of(record).is_some_and(|curve| matches!(curve.course, Course::Settled { .. }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn course(speeds: &[u32]) -> Course {
        let stretch = |speed: &u32| {
            Entry::Stretch(Stretch {
                bytes: 1000,
                seconds: 1.0 / f64::from(*speed),
            })
        };
        let entries = speeds.iter().map(stretch).collect();
        Curve::of(&Record {
            entries,
            ..Record::default()
        })
        .unwrap()
        .course
    }

    #[test]
    fn only_a_steady_speed_after_a_fall_has_settled() {
        let after = Bytes(2000);
        assert_eq!(
            course(&[500, 490, 200, 100, 104, 98, 101, 99]),
            Course::Settled { after }
        );
        assert_eq!(course(&[500, 490, 505, 498, 502, 495]), Course::Held);
        assert_eq!(course(&[500, 100, 100, 100, 100]), Course::Unsteady);
        assert_eq!(course(&[500, 108, 104, 100, 96, 92]), Course::Unsteady);
        assert_eq!(course(&[500, 100, 130, 90, 130, 100]), Course::Unsteady);
    }
}
