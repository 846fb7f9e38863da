//! An embedding, scaled to unit length so that a dot product is a cosine.

#[derive(Debug, Clone, PartialEq)]
pub struct Vector(pub Vec<f32>);

impl Vector {
    pub fn new(numbers: Vec<f32>) -> Option<Self> {
        let length = numbers.iter().map(|number| number * number).sum::<f32>().sqrt();
        length.is_normal().then(|| Self(numbers.into_iter().map(|number| number / length).collect()))
    }

    pub fn halfway_to(&self, other: &Self) -> Option<Self> {
        Self::new(self.0.iter().zip(&other.0).map(|(a, b)| a + b).collect()).filter(|_| self.0.len() == other.0.len())
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        self.0.iter().zip(&other.0).map(|(a, b)| a * b).sum()
    }
}
