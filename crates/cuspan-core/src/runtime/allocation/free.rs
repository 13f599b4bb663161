//! Freeing device memory in stream order.

use std::any::Any;
use std::sync::Arc;

use cuspan_order::WaitKind;

use super::{Block, MemoryResource, PlainResource, resource};
use crate::driver::{Owned, retry_once};
use crate::error::Result;
use crate::runtime::order::{self, Pending, Recorded};
use crate::runtime::stream::Purpose;
use crate::runtime::{Context, Operation, Queue, Stream, Work, notify};

/// Frees on the stream that used the memory last, if that follows every other use. Else a helper does the waiting, so
/// that none of the user's streams is held up, and no other free.
pub(super) fn free_in_order(
    mut block: Block,
    resource: &Arc<dyn MemoryResource>,
    work: Work,
) -> Result<()> {
    // The driver frees plain memory on the host, so there is nothing to queue.
    if (&**resource as &dyn Any).is::<PlainResource>() {
        let own_work = notify::events_before_release(&[&block.tracker])?;
        // SAFETY: the memory is plain, and the events cover all work on it.
        unsafe { resource::free_plain(block.address(), block.bytes, &block.context, own_work) };
        return Ok(());
    }
    let uses = block.tracker.last_uses();
    let mut freed: Option<Result<()>> = None;
    let mut free_on = |queue: Arc<Owned<Queue>>| {
        let stream = Stream::new(queue, block.context.clone(), resource.clone());
        Operation::new(&stream, &[]).work(work).submit(|| {
            // SAFETY: the memory came from this resource, and the stream follows every use of it.
            freed = Some(unsafe { resource.deallocate(block.address(), block.bytes, &stream) });
            Ok(())
        })
    };
    // This fails, with nothing freed, if a capture has taken the stream.
    if last_user(&uses, &block.context).is_none_or(|queue| free_on(queue).is_err()) {
        retry_once(|| on_helper(&uses, &block.context, &mut free_on))?;
    }
    freed.unwrap_or(Ok(()))
}

/// The stream that used the memory last, if it is of `context`, follows every use, and has not been blocked since.
fn last_user(uses: &[Pending], context: &Context) -> Option<Arc<Owned<Queue>>> {
    let last = &uses.first()?.stamp;
    if last.timeline.may_block_after(last.time) {
        return None;
    }
    let turn = last.timeline.turn();
    let stream = turn.stream().filter(|stream| stream.context == *context)?;
    uses.iter()
        .all(|used| turn.follows(&used.stamp))
        .then(|| stream.queue.upgrade())?
}

fn on_helper(
    uses: &[Pending],
    context: &Context,
    free_on: impl FnOnce(Arc<Owned<Queue>>) -> Result<()>,
) -> Result<()> {
    let events: Vec<Arc<Recorded>> = uses
        .iter()
        .filter_map(|used| order::event_for(&used.stamp).transpose())
        .collect::<Result<_>>()?;
    let waits = events
        .iter()
        .map(|recorded| recorded.snapshot.end().clone())
        .collect();
    context.with_helper(Purpose::Frees, Some(waits), |helper| {
        for Recorded { event, snapshot } in events.iter().map(Arc::as_ref) {
            order::wait_for_event(
                &mut helper.queue().timeline.turn(),
                event.raw,
                WaitKind::Known(snapshot),
            )?;
        }
        free_on(helper.queue().clone())
    })
}
