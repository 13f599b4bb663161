//! What a library says of the operations that it is queuing. See `cuspan_sys::declare`.
//!
//! Hearing it never takes the driver's lock. The names reach the driver's state with the thread's next call.

use std::cell::RefCell;

use cuspan_sys::declare::{Kind, Statement};
use parking_lot::Mutex;

use super::list;
use crate::driver::{Handle, Scope, Sim};
use crate::finding::Thread;
use crate::kernel::{Contract, Named, Right};

#[derive(Default)]
struct Operation {
    streams: Vec<(Handle, String)>,
    named: Vec<Named>,
    is_kernel: bool,
    has_given_names: bool,
}

/// The addresses of those that the driver's state has not heard of. Another thread may make the first copy.
static NEW_RELAYS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

thread_local! {
    /// The innermost is last. While the thread ends this may be gone, and nothing is declared.
    static OPEN: RefCell<Vec<Operation>> = const { RefCell::new(Vec::new()) };
}

/// # Safety
/// The statement and its name must be valid for the call.
pub(super) unsafe extern "C" fn hear(statement: *const Statement) {
    let _scope = Scope::enter();
    // SAFETY: the caller's promise.
    let Some(&Statement {
        kind,
        argument,
        address,
        bytes,
        name,
        name_bytes,
    }) = (unsafe { statement.as_ref() })
    else {
        return;
    };
    // SAFETY: as above.
    let name: String =
        String::from_utf8_lossy(unsafe { list(name, name_bytes) }.unwrap_or_default()).into();
    let addresses = address as usize..(address as usize).saturating_add(bytes);
    if kind == Kind::RELAY {
        return NEW_RELAYS.lock().push(addresses.start);
    }
    let _ = OPEN.try_with(|open| {
        let mut open = open.borrow_mut();
        let (right, operation) = match (kind, open.last_mut()) {
            (Kind::BEGIN, _) => return open.push(Operation::default()),
            (Kind::END, _) => return drop(open.pop()),
            (Kind::THREAD, _) => return Thread::current().set_name(name),
            (Kind::STREAM, Some(operation)) => {
                return operation.streams.push((addresses.start, name));
            }
            (Kind::KERNEL, Some(operation)) => return operation.is_kernel = true,
            (Kind::READ, Some(operation)) => (Right::Read, operation),
            (Kind::WRITE, Some(operation)) => (Right::Write, operation),
            (Kind::GIVEN, Some(operation)) => (Right::None, operation),
            _ => return,
        };
        operation.named.push(Named {
            addresses,
            right,
            argument,
            name,
        });
    });
}

#[unsafe(no_mangle)]
#[allow(non_snake_case)]
unsafe extern "C" fn cuspanDeclare(statement: *const Statement) {
    // SAFETY: the library's promises are passed on.
    unsafe { hear(statement) }
}

/// Gives streams and memory the names that were declared since the thread's last call.
pub(super) fn give_names(sim: &Sim) {
    for address in NEW_RELAYS.lock().drain(..) {
        if let Some(found) = sim.space.find_live(address) {
            found.is_relay.set(true);
        }
    }
    let _ = OPEN.try_with(|open| {
        for operation in open
            .borrow_mut()
            .iter_mut()
            .filter(|it| !it.has_given_names)
        {
            operation.has_given_names = true;
            operation
                .streams
                .iter()
                .for_each(|(stream, name)| sim.name_stream(*stream, name));
            for Named {
                addresses, name, ..
            } in &operation.named
            {
                if let Some(found) = sim.space.find_live(addresses.start) {
                    found
                        .names
                        .borrow_mut()
                        .give(addresses.clone(), name, sim.engine.now);
                }
            }
        }
    });
}

/// What a kernel that this thread launches now is held to.
pub(crate) fn contract() -> Option<Contract> {
    let of = |open: &RefCell<Vec<Operation>>| {
        let open = open.borrow();
        let (innermost, outer) = open.split_last()?;
        let outer = outer.iter().flat_map(|it| &it.named).map(|it| Named {
            argument: 0,
            ..it.clone()
        });
        Some(Contract::new(
            innermost.named.iter().cloned().chain(outer).collect(),
            innermost.is_kernel,
        ))
    };
    OPEN.try_with(of).ok()?
}
