//! Series of sizes and offsets, which are the same for every contender and in every run.

/// The most calls in a round: few enough not to fill a stream, so that the host never waits.
pub const MOST_CALLS: usize = crate::cases::BATCH as usize;

/// The bytes that each call of a job works on. Sizes that change lie between a 128th of the given
/// number and that number.
#[derive(Clone, Copy)]
pub enum Sizes {
    Same(usize),
    /// Pseudo-random to the byte, so that they hardly ever repeat.
    Varied(usize),
    /// They rise in 256 steps, and then begin again one byte higher.
    Rising(usize),
}

impl Sizes {
    pub fn most(self) -> usize {
        let (Self::Same(most) | Self::Varied(most) | Self::Rising(most)) = self;
        most
    }

    pub fn bytes(self, call: usize) -> usize {
        const STEPS: usize = 256;
        let least = self.most() / 128;
        let span = self.most() - least;
        match self {
            Self::Same(bytes) => bytes,
            Self::Varied(_) => least + random_below(span, call),
            Self::Rising(_) => least + (call % STEPS * (span / STEPS) + call / STEPS) % span,
        }
    }

    /// The whole 32-bit words among a call's bytes.
    pub fn words(self, call: usize) -> usize {
        self.bytes(call) / 4
    }

    /// How many calls a round has, so that it covers about `bytes` at most.
    pub fn calls_within(self, bytes: usize) -> usize {
        (bytes / self.most()).clamp(2, MOST_CALLS)
    }
}

/// Element `index` of a fixed pseudo-random series (SplitMix64).
pub fn random_below(bound: usize, index: usize) -> usize {
    let mut mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (mixed ^ mixed >> 31) as usize % bound
}
