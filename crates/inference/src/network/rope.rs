//! Rotary position embedding: turns pairs of a head's numbers by angles that grow with the position.

use super::shape::{Family, Shape};

pub struct Rope {
    family: Family,
    frequencies: Vec<f32>,
}

/// The sine and cosine of each pair's angle, at one position.
pub struct Rotation {
    family: Family,
    angles: Vec<(f32, f32)>,
}

impl Rope {
    /// Llama 3 slows each frequency by its divisor.
    pub fn new(shape: &Shape, divisors: Option<Vec<f32>>) -> Self {
        let divisors = divisors.into_iter().flatten().chain(std::iter::repeat(1.0));
        let plain = frequencies(shape.rope_base, shape.head_size);
        Self { family: shape.family, frequencies: plain.zip(divisors).map(|(plain, by)| plain / by).collect() }
    }

    #[expect(clippy::cast_precision_loss, reason = "positions are far below 2^24")]
    pub fn at(&self, position: usize) -> Rotation {
        let angles = self.frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect();
        Rotation { family: self.family, angles }
    }
}

#[expect(clippy::cast_precision_loss, reason = "heads are small")]
pub fn frequencies(base: f32, head_size: usize) -> impl Iterator<Item = f32> {
    (0..head_size).step_by(2).map(move |index| base.powf(-(index as f32) / head_size as f32))
}

impl Rotation {
    /// GGUF files pair neighbours for Llama, and the head's two halves for Qwen.
    pub fn apply(&self, head: &mut [f32]) {
        let turn = |x: &mut f32, y: &mut f32, &(sin, cos): &(f32, f32)| {
            (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
        };
        match self.family {
            Family::Llama => {
                head.as_chunks_mut().0.iter_mut().zip(&self.angles).for_each(|([x, y], angle)| turn(x, y, angle));
            }
            Family::Qwen2 | Family::Qwen3 => {
                let (first, second) = head.split_at_mut(self.angles.len());
                first.iter_mut().zip(second).zip(&self.angles).for_each(|((x, y), angle)| turn(x, y, angle));
            }
        }
    }
}
