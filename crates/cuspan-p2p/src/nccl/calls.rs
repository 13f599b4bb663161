//! The operations, each written once for both [`Communicator`] and [`Group`].

use cuspan_core::{Element, Result, Stream, View, ViewMut};

use super::group::Sides::{self, Apart, InPlace};
use super::operation::Kind;
use super::{Communicator, Group, Reducible, Reduction};

macro_rules! operations {
    ($($(#[$doc:meta])* fn $name:ident<T: $bound:ident>($($argument:ident: $type:ty),*) = $kind:expr, $sides:expr;)*) => {
        impl Communicator {$(
            $(#[$doc])*
            ///
            /// # Errors
            /// As for [`Group::submit`], and [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) if the lengths do
            /// not suit the operation, there is no such rank, the root lacks a side, a buffer or the stream is of another GPU, or
            /// the stream is not of the primary context.
            pub fn $name<'a, T: $bound>(&'a self, $($argument: $type,)* stream: &'a Stream) -> Result<()> {
                let mut alone = Group::new();
                alone.$name(self, $($argument,)* stream)?;
                alone.submit()
            }
        )*}

        impl<'a> Group<'a> {$(
            #[doc = concat!("Adds a [`Communicator::", stringify!($name), "`].")]
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput) for the arguments that the communicator's method
            /// refuses.
            pub fn $name<T: $bound>(&mut self, communicator: &'a Communicator, $($argument: $type,)* stream: &'a Stream) -> Result<()> {
                self.add(communicator, $kind, $sides, stream)
            }
        )*}
    };
}

fn both<'a, T: Element>(
    target: impl Into<ViewMut<'a, T>>,
    source: impl Into<View<'a, T>>,
) -> Sides<'a, T> {
    Apart(Some(target.into()), Some(source.into()))
}

operations! {
    /// Gives every rank's `target` the reduction of all ranks' `source`s.
    #[doc(alias = "ncclAllReduce")]
    fn all_reduce<T: Reducible>(
        target: impl Into<ViewMut<'a, T>>,
        source: impl Into<View<'a, T>>,
        reduction: Reduction
    ) = Kind::AllReduce(reduction.over::<T>()), both(target, source);

    /// Replaces every rank's `data` by the reduction of them all.
    #[doc(alias = "ncclAllReduce")]
    fn all_reduce_in_place<T: Reducible>(data: impl Into<ViewMut<'a, T>>, reduction: Reduction)
        = Kind::AllReduce(reduction.over::<T>()), InPlace(data.into());

    /// Gives the `root`'s `target` the reduction of all ranks' `source`s. The others need no target.
    #[doc(alias = "ncclReduce")]
    fn reduce<T: Reducible>(
        target: Option<ViewMut<'a, T>>,
        source: impl Into<View<'a, T>>,
        reduction: Reduction,
        root: usize
    ) = Kind::Reduce(reduction.over::<T>(), root), Apart(target, Some(source.into()));

    /// Replaces the `root`'s `data` by the reduction of all ranks'.
    #[doc(alias = "ncclReduce")]
    fn reduce_in_place<T: Reducible>(
        data: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
        root: usize
    ) = Kind::Reduce(reduction.over::<T>(), root), InPlace(data.into());

    /// Reduces all ranks' `source`s, and gives each rank's `target` its own part of the result.
    #[doc(alias = "ncclReduceScatter")]
    fn reduce_scatter<T: Reducible>(
        target: impl Into<ViewMut<'a, T>>,
        source: impl Into<View<'a, T>>,
        reduction: Reduction
    ) = Kind::ReduceScatter(reduction.over::<T>()), both(target, source);

    /// Reduces all ranks' `data`, which is one equal part for each rank, and leaves each rank its own part, in place.
    #[doc(alias = "ncclReduceScatter")]
    fn reduce_scatter_in_place<T: Reducible>(
        data: impl Into<ViewMut<'a, T>>,
        reduction: Reduction
    ) = Kind::ReduceScatter(reduction.over::<T>()), InPlace(data.into());

    /// Copies the `root`'s `source` to every rank's `target`. The others need no source.
    #[doc(alias = "ncclBroadcast")]
    fn broadcast<T: Element>(
        target: impl Into<ViewMut<'a, T>>,
        source: Option<View<'a, T>>,
        root: usize
    ) = Kind::Broadcast(root), Apart(Some(target.into()), source);

    /// Copies the `root`'s `data` to every other rank's.
    #[doc(alias = "ncclBcast")]
    fn broadcast_in_place<T: Element>(data: impl Into<ViewMut<'a, T>>, root: usize)
        = Kind::Broadcast(root), InPlace(data.into());

    /// Fills every rank's `target` with all ranks' `source`s, in the order of the ranks.
    #[doc(alias = "ncclAllGather")]
    fn all_gather<T: Element>(
        target: impl Into<ViewMut<'a, T>>,
        source: impl Into<View<'a, T>>
    ) = Kind::AllGather, both(target, source);

    /// Copies each rank's own part of `data`, which is one equal part for each rank, to all the others.
    #[doc(alias = "ncclAllGather")]
    fn all_gather_in_place<T: Element>(data: impl Into<ViewMut<'a, T>>)
        = Kind::AllGather, InPlace(data.into());

    /// Cuts `source` into one equal part for each rank and sends each its own, and fills `target` with the parts that come, in the order
    /// of the ranks. For parts that differ in length, put sends and receives in a [`Group`].
    #[doc(alias = "ncclAlltoAll")]
    fn all_to_all<T: Element>(
        target: impl Into<ViewMut<'a, T>>,
        source: impl Into<View<'a, T>>
    ) = Kind::AllToAll, both(target, source);

    /// Sends `source` to `peer`, which must receive as much. The stream is held until it does, so an exchange in both
    /// directions needs a [`Group`].
    #[doc(alias = "ncclSend")]
    fn send<T: Element>(source: impl Into<View<'a, T>>, peer: usize)
        = Kind::Send(peer), Apart(None, Some(source.into()));

    /// Fills `target` with what `peer` sends.
    #[doc(alias("ncclRecv", "recv"))]
    fn receive<T: Element>(target: impl Into<ViewMut<'a, T>>, peer: usize)
        = Kind::Receive(peer), Apart(Some(target.into()), None);
}
