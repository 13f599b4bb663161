//! The processor's part of a large transfer: copying between a pinned chunk and the slice.

/// How the target of such a copy is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    /// Through the cache. This suits new pages, which the system has just zeroed there.
    Cached,
    /// Past the cache, where the processor can, which saves reading the target first. And the GPU reads lines that
    /// are in a processor's cache at only a quarter of the bus's speed.
    Streaming,
}

impl Stores {
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`], and the source must be initialised.
    #[inline]
    pub(super) unsafe fn copy(self, target: *mut u8, source: *const u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Self::Streaming => stream(target, source, bytes),
                _ => target.copy_from_nonoverlapping(source, bytes),
            }
        }
    }
}

/// # Safety
/// As for [`Stores::copy`].
#[cfg(target_arch = "x86_64")]
unsafe fn stream(target: *mut u8, source: *const u8, bytes: usize) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    const LINE: usize = 64;
    let start = (target.addr().wrapping_neg() % LINE).min(bytes);
    let end = start + (bytes - start) / LINE * LINE;
    // SAFETY: the three parts make up the caller's ranges, the middle one is aligned in the target, and every x86-64
    // has SSE2. The fence orders its stores before any other access to them.
    unsafe {
        target.copy_from_nonoverlapping(source, start);
        for line in (start..end).step_by(LINE) {
            for at in [0, 16, 32, 48].map(|offset| line + offset) {
                _mm_stream_si128(
                    target.add(at).cast(),
                    _mm_loadu_si128(source.add(at).cast()),
                );
            }
        }
        _mm_sfence();
        target
            .add(end)
            .copy_from_nonoverlapping(source.add(end), bytes - end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streaming_copies_its_range_and_no_more_at_any_alignment() {
        let source: Vec<u8> = (1..=255).collect();
        for (offset, bytes) in
            (0..64).flat_map(|offset| [0, 1, 63, 64, 65, 200].map(|bytes| (offset, bytes)))
        {
            let (mut target, mut expected) = ([0u8; 320], [0u8; 320]);
            expected[offset..offset + bytes].copy_from_slice(&source[3..3 + bytes]);
            // SAFETY: both ranges lie within their arrays.
            unsafe {
                Stores::Streaming.copy(target.as_mut_ptr().add(offset), source[3..].as_ptr(), bytes)
            };
            assert_eq!(target, expected, "{bytes} bytes at {offset}");
        }
    }
}
