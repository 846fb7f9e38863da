//! A table of short pieces of text, all of one length, that is searched for at every place in a longer text.
//!
//! Thousands of known values have hundreds of thousands of pieces. An automaton for those takes seconds to build.

pub(crate) const PIECE: usize = 6;

/// An odd number whose bits are well mixed, for multiplicative hashing.
const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;
/// Most places in a text then meet an empty bucket.
const BUCKETS_FOR_A_PIECE: usize = 4;

struct Slot<T> {
    piece: [u8; PIECE],
    value: T,
    /// The earlier slot of the same bucket.
    next: Option<usize>,
}

pub(crate) struct Pieces<T> {
    /// The latest slot of each bucket. Their number is a power of two.
    buckets: Vec<Option<usize>>,
    slots: Vec<Slot<T>>,
}

impl<T: Copy> Pieces<T> {
    pub fn new(pieces: Vec<([u8; PIECE], T)>) -> Self {
        let buckets = vec![None; (pieces.len() * BUCKETS_FOR_A_PIECE).next_power_of_two()];
        let mut this = Self { buckets, slots: Vec::with_capacity(pieces.len()) };
        for (piece, value) in pieces {
            let bucket = this.bucket_of(&piece);
            let next = this.buckets[bucket].replace(this.slots.len());
            this.slots.push(Slot { piece, value, next });
        }
        this
    }

    /// The start of each piece in the text, in order, with the piece's value.
    pub fn find(&self, text: &[u8]) -> Vec<(usize, T)> {
        let mut found = Vec::new();
        if self.slots.is_empty() {
            return found;
        }
        for (start, window) in text.windows(PIECE).enumerate() {
            let mut next = self.buckets[self.bucket_of(window)];
            while let Some(index) = next {
                let slot = &self.slots[index];
                if slot.piece == window {
                    found.push((start, slot.value));
                }
                next = slot.next;
            }
        }
        found
    }

    fn bucket_of(&self, piece: &[u8]) -> usize {
        let key = u64::from_le_bytes([piece[0], piece[1], piece[2], piece[3], piece[4], piece[5], 0, 0]);
        (key.wrapping_mul(MIXER) >> 32) as usize & (self.buckets.len() - 1)
    }
}
