//! What each collective must give, computed on the host.

use std::fmt::Debug;

use cuspan_core::half::{bf16, f16};
use cuspan_core::{AsView, AsViewMut, Buffer, DeviceMemory, Result, View, ViewMut};
use cuspan_p2p::{Reducible, Reduction, Team};

use crate::fixture::Rng;

pub const REDUCTIONS: [Reduction; 5] = [
    Reduction::Sum,
    Reduction::Product,
    Reduction::Min,
    Reduction::Max,
    Reduction::Average,
];

pub trait Number: Reducible + PartialEq + Debug {
    fn random(rng: &mut Rng) -> Self;

    /// Combines the values from the first to the last.
    fn reduce(values: &[Self], reduction: Reduction) -> Self;
}

macro_rules! integers {
    ($($type:ty as $wide:ty),*) => {$(
        impl Number for $type {
            fn random(rng: &mut Rng) -> Self {
                rng.word() as Self
            }

            fn reduce(values: &[Self], reduction: Reduction) -> Self {
                let wide = values.iter().map(|value| *value as $wide);
                let total = match reduction {
                    Reduction::Product => wide.reduce(<$wide>::wrapping_mul),
                    Reduction::Min => wide.min(),
                    Reduction::Max => wide.max(),
                    _ => wide.reduce(<$wide>::wrapping_add),
                };
                match reduction {
                    Reduction::Average => (total.unwrap() / values.len() as $wide) as Self,
                    _ => total.unwrap() as Self,
                }
            }
        }
    )*};
}

integers!(
    i8 as i64, u8 as u64, i32 as i64, u32 as u64, i64 as i64, u64 as u64
);

macro_rules! floats {
    ($($type:ty as $wide:ty, by $narrow:expr);*) => {$(
        impl Number for $type {
            /// The sizes differ, so that a sum in another order has other bits.
            fn random(rng: &mut Rng) -> Self {
                let sign = if rng.one_in(2) { 1.0 } else { -1.0 };
                let size = (rng.below(1 << 20) as $wide / 200_000.0 - 3.0).exp();
                $narrow(sign * size)
            }

            fn reduce(values: &[Self], reduction: Reduction) -> Self {
                let wide = values.iter().map(|value| <$wide>::from(*value));
                let total = match reduction {
                    Reduction::Product => wide.reduce(|a, b| a * b),
                    Reduction::Min => wide.reduce(<$wide>::min),
                    Reduction::Max => wide.reduce(<$wide>::max),
                    _ => wide.reduce(|a, b| a + b),
                };
                match reduction {
                    Reduction::Average => $narrow(total.unwrap() / values.len() as $wide),
                    _ => $narrow(total.unwrap()),
                }
            }
        }
    )*};
}

floats!(f16 as f32, by f16::from_f32; bf16 as f32, by bf16::from_f32; f32 as f32, by f32::from; f64 as f64, by f64::from);

/// The numbers are roots.
#[derive(Clone, Copy, Debug)]
pub enum Collective {
    AllReduce(Reduction),
    Reduce(Reduction, usize),
    ReduceScatter(Reduction),
    Broadcast(usize),
    AllGather,
    AllToAll,
}

impl Collective {
    pub fn all(reduction: Reduction, root: usize) -> [Self; 6] {
        [
            Self::AllReduce(reduction),
            Self::Reduce(reduction, root),
            Self::ReduceScatter(reduction),
            Self::Broadcast(root),
            Self::AllGather,
            Self::AllToAll,
        ]
    }

    /// What the ranks' buffers hold after the collective in place.
    pub fn on_the_host<T: Number>(self, before: &[Vec<T>]) -> Vec<Vec<T>> {
        let len = before[0].len();
        let part_len = len / before.len();
        let mut after = before.to_vec();
        for at in 0..len {
            let column: Vec<T> = before.iter().map(|buffer| buffer[at]).collect();
            match self {
                Self::AllReduce(reduction) => {
                    let total = T::reduce(&column, reduction);
                    for buffer in &mut after {
                        buffer[at] = total;
                    }
                }
                Self::Reduce(reduction, root) => after[root][at] = T::reduce(&column, reduction),
                Self::ReduceScatter(reduction) => {
                    after[at / part_len][at] = T::reduce(&column, reduction);
                }
                Self::Broadcast(_) | Self::AllGather | Self::AllToAll => {
                    for (rank, buffer) in after.iter_mut().enumerate() {
                        buffer[at] = match self {
                            Self::Broadcast(root) => column[root],
                            Self::AllGather => column[at / part_len],
                            _ => before[at / part_len][rank * part_len + at % part_len],
                        };
                    }
                }
            }
        }
        after
    }

    pub fn run_in_place<T: Number>(
        self,
        team: &Team,
        buffers: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
    ) -> Result<()> {
        match self {
            Self::AllReduce(reduction) => team.all_reduce(buffers, reduction),
            Self::Reduce(reduction, root) => team.reduce(buffers, reduction, root),
            Self::ReduceScatter(reduction) => team.reduce_scatter(buffers, reduction),
            Self::Broadcast(root) => team.broadcast(buffers, root),
            Self::AllGather => team.all_gather(buffers),
            Self::AllToAll => team.all_to_all(buffers),
        }
    }

    /// Writes to `targets` what the collective in place would write to `sources`.
    pub fn run_from<T: Number>(
        self,
        team: &Team,
        targets: &mut [impl AsViewMut<Element = T, Kind = DeviceMemory>],
        sources: &[Buffer<T>],
    ) -> Result<()> {
        let part_len = sources[0].len() / team.size();
        let own_part = |rank: usize| rank * part_len..(rank + 1) * part_len;
        match self {
            Self::AllReduce(reduction) => team.all_reduce_into(targets, sources, reduction),
            Self::Reduce(reduction, root) => {
                team.reduce_into(&mut targets[root], sources, reduction, root)
            }
            Self::ReduceScatter(reduction) => {
                let mut parts: Vec<ViewMut<'_, T>> = Vec::new();
                for (rank, target) in targets.iter_mut().enumerate() {
                    parts.push(target.as_view_mut().into_slice(own_part(rank))?);
                }
                team.reduce_scatter_into(&mut parts, sources, reduction)
            }
            Self::Broadcast(root) => {
                cuspan_p2p::broadcast(targets, &sources[root], &team.streams()[root])
            }
            Self::AllGather => {
                let mut parts: Vec<View<'_, T>> = Vec::new();
                for (rank, source) in sources.iter().enumerate() {
                    parts.push(source.as_view().slice(own_part(rank))?);
                }
                team.all_gather_into(targets, &parts)
            }
            Self::AllToAll => team.all_to_all_into(targets, sources),
        }
    }
}
