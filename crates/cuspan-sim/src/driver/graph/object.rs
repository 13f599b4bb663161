//! User objects: what a program wants to have destroyed once no graph needs it.

use std::ffi::c_void;
use std::rc::{Rc, Weak};

use cuspan_sys::driver::{CUhostFn, CUuserObject};

use crate::api::Out;
use crate::code::{self, Answer, require};
use crate::driver::{Handle, Sim};
use crate::engine::Callback;

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

/// Dropping it runs the program's destructor, on a thread of its own.
pub(crate) struct UserObject {
    destroy: unsafe extern "C" fn(*mut c_void),
    data: usize,
}

impl Drop for UserObject {
    fn drop(&mut self) {
        let Self { destroy, data } = *self;
        let thread = std::thread::Builder::new().name("cuspan-sim".into());
        thread
            .spawn(move || Callback::Function(destroy, data as _).call(None))
            .expect("the simulator needs a thread for a destructor");
    }
}

/// The references of one owner, with how many it has to each object.
#[derive(Clone, Default)]
pub(crate) struct References(Vec<(Rc<UserObject>, u64)>);

impl References {
    fn add(&mut self, object: Rc<UserObject>, count: u64) {
        match self
            .0
            .iter_mut()
            .find(|(held, _)| Rc::ptr_eq(held, &object))
        {
            Some((_, held)) => *held += count,
            None => self.0.push((object, count)),
        }
    }

    fn release(&mut self, object: &Rc<UserObject>, count: u64) -> Answer {
        let (_, held) = self
            .0
            .iter_mut()
            .find(|(held, _)| Rc::ptr_eq(held, object))
            .ok_or(code::INVALID_VALUE)?;
        *held = held.checked_sub(count).ok_or(code::INVALID_VALUE)?;
        self.0.retain(|(_, held)| *held > 0);
        Ok(())
    }

    pub(super) fn add_all(&mut self, others: Self) {
        others
            .0
            .into_iter()
            .for_each(|(object, count)| self.add(object, count));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// An object as its handle names it, with the program's own references.
pub(crate) struct Owned(Weak<UserObject>, References);

impl Sim {
    fn user_object(
        &mut self,
        handle: Handle,
        count: u32,
    ) -> Answer<(Rc<UserObject>, &mut References)> {
        require((1..=i32::MAX as u32).contains(&count), code::INVALID_VALUE)?;
        self.objects
            .retain(|_, Owned(object, _)| object.strong_count() > 0);
        let Owned(object, own) = self.objects.find(handle)?;
        Ok((object.upgrade().ok_or(code::INVALID_HANDLE)?, own))
    }
}

pub(crate) fn create(
    sim: &mut Sim,
    out: Out<CUuserObject>,
    data: usize,
    destroy: CUhostFn,
    count: u32,
    flags: u32,
) -> Answer {
    require(
        flags == NO_DESTRUCTOR_SYNC && (1..=i32::MAX as u32).contains(&count),
        code::INVALID_VALUE,
    )?;
    let (object, handle) = (
        Rc::new(UserObject {
            destroy: destroy.ok_or(code::INVALID_VALUE)?,
            data,
        }),
        sim.new_handle(),
    );
    sim.objects.insert(
        handle,
        Owned(
            Rc::downgrade(&object),
            References(vec![(object, count.into())]),
        ),
    );
    out.set(handle as _)
}

pub(crate) fn retain(sim: &mut Sim, handle: Handle, count: u32) -> Answer {
    sim.user_object(handle, count)
        .map(|(object, own)| own.add(object, count.into()))
}

pub(crate) fn release(sim: &mut Sim, handle: Handle, count: u32) -> Answer {
    sim.user_object(handle, count)
        .and_then(|(object, own)| own.release(&object, count.into()))
}

pub(crate) fn give(sim: &mut Sim, graph: Handle, handle: Handle, count: u32, flags: u32) -> Answer {
    sim.graphs
        .find(graph)
        .and(require(flags <= MOVE, code::INVALID_VALUE))?;
    let (object, own) = sim.user_object(handle, count)?;
    if flags == MOVE {
        own.release(&object, count.into())?;
    }
    sim.graphs
        .find(graph)
        .map(|graph| graph.objects.add(object, count.into()))
}

pub(crate) fn take(sim: &mut Sim, graph: Handle, handle: Handle, count: u32) -> Answer {
    let (object, _) = sim.user_object(handle, count)?;
    sim.graphs
        .find(graph)?
        .objects
        .release(&object, count.into())
}
