//! Data that shows whether a copy arrived.

/// Each is new, since recycled memory may still hold an old one.
#[derive(Clone, Copy)]
pub struct Pattern(u64);

impl Pattern {
    pub fn fresh() -> Self {
        Self(fastrand::u64(..))
    }

    /// No byte is zero, which is what a broken link delivers.
    fn word(self, index: usize) -> [u8; 8] {
        let mixed = self
            .0
            .wrapping_add(index as u64)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed | 0x0101_0101_0101_0101).to_le_bytes()
    }

    pub fn write(self, bytes: &mut [u8]) {
        let (words, tail) = bytes.as_chunks_mut::<8>();
        words
            .iter_mut()
            .enumerate()
            .for_each(|(index, word)| *word = self.word(index));
        tail.copy_from_slice(&self.word(words.len())[..tail.len()]);
    }

    pub fn is_in(self, bytes: &[u8]) -> bool {
        let (words, tail) = bytes.as_chunks::<8>();
        words
            .iter()
            .enumerate()
            .all(|(index, word)| *word == self.word(index))
            && self.word(words.len()).starts_with(tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_lost_byte_is_noticed() {
        let (pattern, mut bytes) = (Pattern::fresh(), [0; 21]);
        pattern.write(&mut bytes);
        assert!(pattern.is_in(&bytes) && !Pattern::fresh().is_in(&bytes));
        for lost in 0..bytes.len() {
            let mut damaged = bytes;
            damaged[lost] = 0;
            assert!(!pattern.is_in(&damaged), "{lost}");
        }
    }
}
