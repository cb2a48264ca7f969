//! Medians and their distribution-free intervals.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub median: f64,
    /// `None` where there are too few samples for the confidence asked.
    pub interval: Option<(f64, f64)>,
}

/// How many independent values a series is worth. Neighbours tend to lie on the same side of the median,
/// and their correlation is summed in pairs of lags, as Geyer (1992) does, until it sinks into its own noise.
pub fn independent(series: &[f64], median: f64) -> usize {
    const LONGEST_LAG: usize = 256;
    let side = |value: &f64| f64::from(i8::from(*value > median) - i8::from(*value < median));
    let sides: Vec<f64> = series.iter().map(side).collect();
    let covariance = |lag: usize| -> f64 {
        sides
            .iter()
            .zip(&sides[lag..])
            .map(|(one, other)| one * other)
            .sum()
    };

    let lags = (0..(sides.len() / 3).min(LONGEST_LAG)).step_by(2);
    let pairs = lags.map(|lag| covariance(lag) + covariance(lag + 1));
    let noise = (2.0 * sides.len() as f64).sqrt();
    let inflation = 2.0 * pairs.take_while(|pair| *pair > noise).sum::<f64>() / covariance(0) - 1.0;
    (sides.len() as f64 / inflation.max(1.0)).round() as usize
}

/// As `outside`, for `count` samples that are worth only so many `independent` ones. Where those are too
/// few for any bound, it is the last sample.
pub(crate) fn outside_of(count: usize, independent: usize, share: f64, risk: f64) -> Option<usize> {
    let most = outside(count, share, risk)?;
    let cut = outside(independent, share, risk).map(|cut| (cut + 1) * count / independent - 1);
    Some(cut.unwrap_or(0).min(most))
}

impl Estimate {
    /// `values` are in the order in which they were measured.
    pub fn of(mut values: Vec<f64>, confidence: f64) -> Option<Self> {
        let median = median(values.iter().copied())?;
        let count = values.len();
        let worth = independent(&values, median);
        values.sort_by(f64::total_cmp);

        let cut = outside_of(count, worth, 0.5, (1.0 - confidence) / 2.0);
        let interval = cut.map(|cut| (values[cut], values[count - 1 - cut]));
        Some(Self { median, interval })
    }

    /// `figure`, with the interval of `samples` widened to hold it.
    pub fn around(figure: f64, samples: Option<Self>) -> Self {
        let interval = samples.and_then(|samples| samples.interval);
        Self {
            median: figure,
            interval: interval.map(|(low, high)| (low.min(figure), high.max(figure))),
        }
    }

    /// The estimate of a quantity that rises or falls steadily with this one.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let interval = self.interval.map(|(low, high)| (change(low), change(high)));
        Self {
            median: change(self.median),
            interval: interval.map(|(one, other)| (one.min(other), one.max(other))),
        }
    }

    /// The wider side of the interval, as a share of the median.
    pub fn reach(&self) -> Option<f64> {
        let (low, high) = self.interval?;
        Some((high / self.median - 1.0).max(1.0 - low / self.median))
    }

    /// The interval, or where there is none, the one figure twice.
    pub fn bounds(&self) -> (f64, f64) {
        self.interval.unwrap_or((self.median, self.median))
    }

    pub(crate) fn is_above(&self, limit: f64) -> bool {
        self.interval.is_some_and(|(low, _)| low > limit)
    }

    pub(crate) fn is_below(&self, limit: f64) -> bool {
        self.interval.is_some_and(|(_, high)| high < limit)
    }
}

/// How many of `count` samples may be left out below a bound, so that the `share` quantile lies under
/// that bound with at most the chance `risk`. The number of samples under a quantile is binomial.
pub fn outside(count: usize, share: f64, risk: f64) -> Option<usize> {
    let mut log_chance = count as f64 * (1.0 - share).ln();
    let mut total = 0.0;
    let within_risk = |below: &usize| {
        total += log_chance.exp();
        log_chance += ((count - below) as f64 / (below + 1) as f64 * share / (1.0 - share)).ln();
        total <= risk
    };
    (0..count).take_while(within_risk).last()
}

/// A quantile of sorted values.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let position = share * sorted.len().checked_sub(1)? as f64;
    let low = sorted[position.floor() as usize];
    let high = sorted[position.ceil() as usize];
    Some(low + (high - low) * position.fract())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    quantile(&values, 0.5)
}

/// The least and the greatest of values that are not negative.
pub fn range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let widen = |(least, most): (f64, f64), value| (least.min(value), most.max(value));
    values.into_iter().fold((f64::INFINITY, 0.0), widen)
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| {
        (sum + value.ln(), count + 1.0)
    });
    (count > 0.0).then(|| (sum / count).exp())
}

/// A quantile, in microseconds, of sorted pairs of nanoseconds and counts.
pub fn latency(groups: &[(u64, u64)], share: f64) -> Option<f64> {
    let wanted = groups.iter().map(|(_, count)| *count as f64).sum::<f64>() * share;
    let mut seen = 0.0;
    let reached = groups.iter().find(|(_, count)| {
        seen += *count as f64;
        seen >= wanted
    });
    reached.map(|(nanoseconds, _)| *nanoseconds as f64 / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranks(count: u32, confidence: f64) -> Option<(f64, f64)> {
        let cut = outside(count as usize, 0.5, (1.0 - confidence) / 2.0)? as u32;
        Some(((cut + 1).into(), (count - cut).into()))
    }

    #[test]
    fn intervals_use_the_ranks_of_the_binomial_tables() {
        assert_eq!(
            [5, 6, 10, 100].map(|count| ranks(count, 0.95)),
            [None, Some((1.0, 6.0)), Some((2.0, 9.0)), Some((40.0, 61.0))]
        );
        assert_eq!(
            [7, 8].map(|count| ranks(count, 0.99)),
            [None, Some((1.0, 8.0))]
        );
        assert_eq!(ranks(10000, 0.95), Some((4902.0, 5099.0)));
    }

    #[test]
    fn an_interval_holds_the_median_of_skewed_noise_as_often_as_it_says() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut holds = |_: &u32| {
            let estimate =
                Estimate::of((0..12).map(|_| -random.f64().ln()).collect(), 0.95).unwrap();
            !estimate.is_above(2f64.ln()) && !estimate.is_below(2f64.ln())
        };
        assert!((1900..1975).contains(&(0..2000).filter(&mut holds).count()));
    }

    #[test]
    fn an_interval_holds_the_median_of_noise_that_drifts() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut holds = |_: &u32| {
            let mut level = 0.0;
            let drifting = std::iter::repeat_with(|| {
                level = 0.9 * level + random.f64() - 0.5;
                level
            });
            let estimate = Estimate::of(drifting.skip(50).take(300).collect(), 0.95).unwrap();
            !estimate.is_above(0.0) && !estimate.is_below(0.0)
        };
        // Taken as independent, the same samples give about 210.
        let held = (0..500).filter(&mut holds).count();
        assert!((440..495).contains(&held), "{held}");
    }

    #[test]
    fn latency_quantiles_count_every_request() {
        let groups = [(1000, 980), (9000, 15), (50_000, 5)];
        assert_eq!(
            [0.5, 0.99].map(|share| latency(&groups, share)),
            [Some(1.0), Some(9.0)]
        );
    }
}
