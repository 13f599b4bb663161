//! Ordering imports of the same memory against each other.
//!
//! Imports that overlap form a *group*, which is one buffer: each import is a view of it. That
//! buffer spans the producer's whole allocation, so a later import may reach past the first one.
//! When a group is gone, its pending work moves to the GPU's `earlier_work`, which each new import
//! waits for.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex};

use super::Tensor;
use super::import::delete;
use crate::driver::{self, Doing, Release};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{
    self, Access, Allocation, Backing, Block, Operation, Region, Stream, Tracked, Tracker, Use,
};

/// A GPU's imports.
#[derive(Default)]
struct Imports {
    groups: Mutex<Vec<Group>>,
    group_ended: Condvar,
    earlier_work: Arc<EarlierWork>,
}

struct Group {
    buffer: Weak<Allocation>,
    /// Tells the group from the others, also once its buffer is gone.
    id: Arc<()>,
    /// The addresses of all its imports, which have no gap between them.
    addresses: Range<u64>,
    /// The tensors that keep those allocated, and their addresses.
    keepers: Vec<(Range<u64>, Tensor)>,
}

/// The work on imports that have been dropped, by address.
#[derive(Default)]
struct EarlierWork(Tracker);

impl Tracked for EarlierWork {
    fn tracker(&self) -> &Tracker {
        &self.0
    }

    fn describe(&self) -> String {
        "a tensor that was imported earlier".into()
    }
}

/// An import's part of its group's buffer.
pub(super) struct Share {
    buffer: Arc<Allocation>,
    offset: usize,
    bytes: usize,
    /// The import's tensor, unless the group needs it to keep memory allocated. The lock only makes
    /// it `Sync`.
    tensor: Mutex<Option<Tensor>>,
}

impl Share {
    /// `checked` is a block of just the tensor's memory.
    pub(super) fn new(tensor: Tensor, checked: Block, stream: &Stream) -> Result<Self> {
        if checked.bytes == 0 {
            return Ok(Self {
                buffer: checked.share(),
                offset: 0,
                bytes: 0,
                tensor: Mutex::new(Some(tensor)),
            });
        }
        let imports = stream.device().attachment(Imports::default);
        let addresses = checked.address()..checked.address() + checked.bytes as u64;
        let share = imports.join(tensor, checked, &addresses)?;

        let by_address = runtime::Range::new(addresses.start as usize, addresses.end as usize);
        let uses = [
            share.region().access(Access::Write),
            Use::new(&imports.earlier_work, by_address, Access::Write),
        ];
        Operation::new(stream, &uses).submit(|| Ok(()))?;
        Ok(share)
    }

    pub(super) fn region(&self) -> Region<'_> {
        Region::whole(&self.buffer).part(self.offset, self.bytes)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        // Another tensor of the group keeps the memory for the work that is pending.
        if let Some(tensor) = self.tensor.get_mut().take() {
            delete(tensor);
        }
    }
}

fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Imports {
    fn join(
        &'static self,
        tensor: Tensor,
        checked: Block,
        addresses: &Range<u64>,
    ) -> Result<Share> {
        let overlaps = |group: &Group| {
            group.addresses.start < addresses.end && addresses.start < group.addresses.end
        };
        // Declared before the lock, since dropping a group's buffer takes it.
        let mut buffers: Vec<Arc<Allocation>> = Vec::new();
        let mut groups = self.groups.lock();
        let mut places: Vec<usize> = Vec::new();
        'search: loop {
            places.clear();
            for (place, group) in groups.iter().enumerate().filter(|(_, it)| overlaps(it)) {
                let Some(buffer) = group.buffer.upgrade() else {
                    // Its pending work is just moving to `earlier_work`.
                    self.group_ended.wait(&mut groups);
                    continue 'search;
                };
                buffers.push(buffer);
                places.push(place);
            }
            break;
        }
        if places.is_empty() {
            let (buffer, group) = self.new_group(checked, addresses)?;
            buffers.push(buffer);
            places.push(groups.len());
            groups.push(group);
        }

        let buffer = buffers[buffers.len() - 1].clone();
        let span = buffer.address()..buffer.address() + buffer.bytes as u64;
        if places.len() > 1 || !contains(&span, addresses) {
            let message = "cannot import a tensor that overlaps several separate imports, since \
                it could not be ordered against them all; import the tensor that holds them first";
            return Err(Error::new(ErrorKind::InUse, message));
        }
        let group = &mut groups[places[0]];
        let mut tensor = Some(tensor);
        if !group
            .keepers
            .iter()
            .any(|(kept, _)| contains(kept, addresses))
        {
            group.addresses.start = group.addresses.start.min(addresses.start);
            group.addresses.end = group.addresses.end.max(addresses.end);
            let keeper = tensor.take().map(|tensor| (addresses.clone(), tensor));
            group.keepers.extend(keeper);
        }
        Ok(Share {
            offset: (addresses.start - span.start) as usize,
            bytes: (addresses.end - addresses.start) as usize,
            buffer,
            tensor: Mutex::new(tensor),
        })
    }

    fn new_group(
        &'static self,
        checked: Block,
        addresses: &Range<u64>,
    ) -> Result<(Arc<Allocation>, Group)> {
        let _current = checked.context.enter()?;
        let origin = driver::memory::origin(addresses.start).doing(|| "import a tensor")?;
        let allocation = origin.map_or(addresses.clone(), |it| it.start..it.end);
        let start = allocation.start.min(addresses.start);
        let end = allocation.end.max(addresses.end);
        let buffer = Block {
            address: start.into(),
            bytes: (end - start) as usize,
            ..checked
        }
        .share();

        let id = Arc::new(());
        let group = Group {
            buffer: Arc::downgrade(&buffer),
            id: id.clone(),
            addresses: addresses.clone(),
            keepers: Vec::new(),
        };
        buffer.set_backing(Backing::Other(Box::new(move |block| {
            self.end_group(&id, block)
        })));
        Ok((buffer, group))
    }

    fn end_group(&self, id: &Arc<()>, block: Block) -> Result<()> {
        // An import that finds no group must find its work, so both move under one lock.
        let mut groups = self.groups.lock();
        let place = groups.iter().position(|it| Arc::ptr_eq(&it.id, id));
        let keepers = place.map(|place| groups.swap_remove(place).keepers);
        self.earlier_work
            .0
            .copy_pending_from(&block.tracker, block.address() as usize);
        drop(groups);
        self.group_ended.notify_all();

        let delete_all = move || {
            for (_, tensor) in keepers.into_iter().flatten() {
                delete(tensor);
            }
            Ok(())
        };
        block.set_backing(Backing::when_complete(delete_all));
        block.release()
    }
}
