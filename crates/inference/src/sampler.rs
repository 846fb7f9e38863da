//! Picks the next token from the network's scores.

/// A token less than this share as likely as the best one is never picked, as in llama.cpp's default.
const MIN_SHARE: f64 = 0.05;

pub struct Sampler {
    temperature: f64,
    random: fastrand::Rng,
}

impl Sampler {
    pub fn new(temperature: Option<f64>, seed: Option<u64>) -> Self {
        let random = seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        Self { temperature: temperature.unwrap_or(0.0), random }
    }

    /// `None` if no allowed token has a finite score.
    pub fn pick(&mut self, logits: &[f32], allowed: impl Fn(u32) -> bool) -> Option<u32> {
        let candidates = || (0..).zip(logits).filter(|&(token, logit)| logit.is_finite() && allowed(token));
        let (best, top) = candidates().reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        if self.temperature <= 0.0 {
            return Some(best);
        }
        let floor = MIN_SHARE.ln();
        let weights: Vec<_> = candidates()
            .map(|(token, logit)| (token, f64::from(logit - top) / self.temperature))
            .filter(|&(_, log_share)| log_share >= floor)
            .map(|(token, log_share)| (token, log_share.exp()))
            .collect();
        let mut left = self.random.f64() * weights.iter().map(|(_, weight)| weight).sum::<f64>();
        let drawn = weights.iter().find(|(_, weight)| {
            left -= weight;
            left < 0.0
        });
        Some(drawn.map_or(best, |&(token, _)| token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_tempered_distribution_without_its_tail() {
        let logits = [0.0, 2f32.ln(), -9.0, f32::NAN, 5.0];
        for (temperature, share) in [(None, 1.0), (Some(1.0), 2.0 / 3.0), (Some(0.5), 0.8)] {
            let mut sampler = Sampler::new(temperature, Some(1));
            let mut counts = [0; 5];
            for _ in 0..10_000 {
                counts[sampler.pick(&logits, |token| token != 4).unwrap() as usize] += 1;
            }
            assert!((f64::from(counts[1]) / 10_000.0 - share).abs() < 0.02, "{temperature:?}: {counts:?}");
            assert_eq!(counts[2..], [0; 3]);
        }
    }
}
