//! The arithmetic of declared sizes.

/// A size, or nothing once a step has been negative, has overflowed or has divided by zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count(pub(super) Option<usize>);

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident => $compute:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, other: Self) -> Self {
            let compute: fn(usize, usize) -> Option<usize> = $compute;
            Self(self.0.zip(other.0).and_then(|(left, right)| compute(left, right)))
        }
    )*};
}

impl Count {
    #[inline(always)]
    pub fn of(value: impl TryInto<usize>) -> Self {
        Self(value.try_into().ok())
    }

    operations! {
        plus => usize::checked_add;
        minus => usize::checked_sub;
        times => usize::checked_mul;
        over => usize::checked_div;
        remainder => usize::checked_rem;
        div_ceil => |left, right| (right > 0).then(|| left.div_ceil(right));
        next_multiple_of => usize::checked_next_multiple_of;
        smaller => |left, right| Some(left.min(right));
        larger => |left, right| Some(left.max(right));
        /// The nearest that there is to an `x` with `x * other == self`.
        undo_multiply => |product, factor| Some(product.checked_div(factor).unwrap_or(0));
        /// The same for `x + other == self`.
        undo_add => |sum, term| Some(sum.saturating_sub(term));
    }
}
