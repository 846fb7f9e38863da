//! The arithmetic behind the figures.

use crate::outcome::Share;

/// The number of standard deviations that cover 95% of a normal distribution.
const Z: f64 = 1.959_964;

#[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
pub(crate) fn real(number: impl TryInto<u64>) -> f64 {
    number.try_into().unwrap_or(u64::MAX) as f64
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some(values[values.len().checked_sub(1)? / 2].midpoint(values[values.len() / 2]))
}

/// Wilson's 95% interval, which stays sound for few tasks and at 0% or 100%.
pub(crate) fn interval(share: Share) -> [f64; 2] {
    let n = real(share.of);
    let rate = real(share.count) / real(share.of);
    let spread = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
    [-spread, spread].map(|offset| ((rate + Z * Z / (2.0 * n) + offset) / (1.0 + Z * Z / n)).clamp(0.0, 1.0))
}

/// The exact sign test: how often a fair coin gives a split at least as uneven.
pub(crate) fn chance_of_split(gained: usize, lost: usize) -> f64 {
    let n = gained + lost;
    let mut tail = 0.0;
    let mut logarithm = -real(n) * std::f64::consts::LN_2;
    for k in 0..=gained.min(lost) {
        tail += logarithm.exp();
        logarithm += (real(n - k) / real(k + 1)).ln();
    }
    (2.0 * tail).min(1.0)
}

/// Krippendorff's alpha on an interval scale, from the ratings of each thing. 1 is full agreement, and 0 is chance.
/// `None` if nothing was rated twice, or all the ratings are the same.
pub(crate) fn agreement(things: &[Vec<f64>]) -> Option<f64> {
    let squares = |ratings: &[f64]| {
        let middle = mean(ratings.iter().copied()).unwrap_or_default();
        ratings.iter().map(|rating| (rating - middle).powi(2)).sum::<f64>() * real(ratings.len())
            / real(ratings.len() - 1)
    };
    let paired = || things.iter().filter(|ratings| ratings.len() > 1);
    let all: Vec<f64> = paired().flatten().copied().collect();
    let expected = (!all.is_empty()).then(|| squares(&all)).filter(|squares| *squares > 0.0)?;
    Some(1.0 - paired().map(|ratings| squares(ratings)).sum::<f64>() / expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_near(found: f64, wanted: f64) {
        assert!((found - wanted).abs() < 0.0005, "{found} is not {wanted}");
    }

    #[test]
    fn intervals_hold_at_the_edges() {
        for (count, of, wanted) in [(0, 10, [0.0, 0.2775]), (5, 10, [0.2366, 0.7634]), (15, 15, [0.7961, 1.0])] {
            interval(Share { count, of })
                .into_iter()
                .zip(wanted)
                .for_each(|(found, expected)| assert_near(found, expected));
        }
    }

    #[test]
    fn a_split_is_as_likely_as_the_coins_say() {
        assert_near(chance_of_split(6, 0), 2.0 / 64.0);
        assert_near(chance_of_split(1, 4), 12.0 / 32.0);
        assert_near(chance_of_split(0, 0), 1.0);
        assert_near(chance_of_split(2000, 2000), 1.0);
    }

    #[test]
    fn agreement_is_that_of_the_definition() {
        // Within things, ordered pairs differ by 2 in all. Among the four ratings they differ by 2 * (1+9+9+4+4).
        let by_hand = 1.0 - (2.0 / 4.0) / (54.0 / 12.0);
        assert_near(agreement(&[vec![1.0, 2.0], vec![4.0, 4.0], vec![5.0]]).unwrap(), by_hand);
        assert_eq!(agreement(&[vec![3.0, 3.0], vec![3.0, 3.0]]), None);
        assert_eq!(agreement(&[vec![1.0], vec![5.0]]), None);
    }

    #[test]
    fn a_median_is_the_middle() {
        assert_eq!([median([]), median([9.0, 1.0, 2.0]), median([4.0, 1.0])], [None, Some(2.0), Some(2.5)]);
    }
}
