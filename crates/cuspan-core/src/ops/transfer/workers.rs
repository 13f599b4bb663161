//! The threads that help with large transfers. They start on first need, and sleep when there is no work.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::{Condvar, Mutex, RwLock};

use crate::error::Result;
use crate::runtime::Device;
use crate::variable;

/// More threads than this gain nothing on a PCIe 5 link, and their chunks leave room for small uploads.
const MOST_PER_GPU: usize = 12;
const UNSET: usize = usize::MAX;

static CAP: AtomicUsize = AtomicUsize::new(UNSET);
static PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// Caps the threads that large transfers to and from slices and files use, the caller's included. With 0 or 1 the driver
/// moves a slice by itself.
///
/// This overrides `CUSPAN_TRANSFER_THREADS`. With neither, the transfers of a GPU share up to 12, and all transfers together
/// start fewer threads than there are processors.
pub fn set_transfer_threads(threads: usize) {
    CAP.store(threads.min(UNSET - 1), Ordering::Relaxed);
}

fn cap() -> Result<usize> {
    static VARIABLE: LazyLock<Result<Option<usize>>> = LazyLock::new(|| {
        variable::read("CUSPAN_TRANSFER_THREADS", "a number of threads", |text| {
            text.parse().ok()
        })
    });
    let cap = match CAP.load(Ordering::Relaxed) {
        UNSET => VARIABLE.clone()?.unwrap_or(UNSET),
        cap => cap,
    };
    Ok(cap.min(*PROCESSORS))
}

/// How many threads the transfers of one GPU may use between them.
pub(super) fn threads() -> Result<usize> {
    Ok(cap()?.min(MOST_PER_GPU))
}

/// A worker's part of a transfer. It asks between pieces whether it may stay, and returns when not or when all is taken.
type Help<'a> = &'a (dyn Fn(&mut dyn FnMut() -> bool) + Sync);

/// Workers hold it for reading while they help. Its owner empties it, which waits for them.
type Offer = Arc<RwLock<Option<Help<'static>>>>;

struct Transfer {
    offer: Offer,
    device: Device,
    /// Those at work on it, its owner included.
    threads: usize,
    wanted: usize,
}

struct Pool {
    transfers: Vec<Transfer>,
    started: usize,
    idle: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    transfers: Vec::new(),
    started: 0,
    idle: 0,
});
static OFFERED: Condvar = Condvar::new();

impl Pool {
    fn find(&mut self, offer: &Offer) -> Option<&mut Transfer> {
        self.transfers
            .iter_mut()
            .find(|transfer| Arc::ptr_eq(&transfer.offer, offer))
    }

    fn threads_on(&self, device: Device) -> usize {
        self.transfers
            .iter()
            .filter(|transfer| transfer.device == device)
            .map(|transfer| transfer.threads)
            .sum()
    }

    /// The transfer with the fewest threads, of those that could use another. Of equals, that is `before`.
    fn neediest(&self, before: Option<&Offer>) -> Option<Offer> {
        let most = threads().unwrap_or(1);
        let open = self
            .transfers
            .iter()
            .filter(|it| it.threads < it.wanted && self.threads_on(it.device) < most);
        let is_new = |it: &Transfer| before.is_none_or(|before| !Arc::ptr_eq(before, &it.offer));
        open.min_by_key(|it| (it.threads, is_new(it)))
            .map(|it| it.offer.clone())
    }

    /// Takes a worker off the transfer that it was on, and puts it on the one that needs it most.
    fn assign(&mut self, before: Option<&Offer>) -> Option<Offer> {
        before
            .and_then(|offer| self.find(offer))
            .into_iter()
            .for_each(|transfer| transfer.threads -= 1);
        self.neediest(before).inspect(|offer| {
            self.find(offer)
                .into_iter()
                .for_each(|transfer| transfer.threads += 1)
        })
    }

    /// Gets workers for the transfers that could use more. Returns how many idle ones to [`wake`].
    #[must_use]
    fn call_workers(&mut self) -> usize {
        let mut gpus: Vec<Device> = Vec::new();
        let mut missing: usize = 0;
        let mut room: usize = 0;
        for transfer in &self.transfers {
            missing += transfer.wanted.saturating_sub(transfer.threads);
            if !gpus.contains(&transfer.device) {
                gpus.push(transfer.device);
                room += MOST_PER_GPU.saturating_sub(self.threads_on(transfer.device));
            }
        }
        let wanted = missing.min(room);
        // Workers stay for good, so none is started that could never be used. A transfer's owner works too.
        let most = (gpus.len() * (MOST_PER_GPU - 1)).min(cap().unwrap_or(1).saturating_sub(1));
        let allowed = most.saturating_sub(self.started);
        let to_wake = wanted.min(self.idle);
        for _ in 0..wanted.saturating_sub(self.idle).min(allowed) {
            // With fewer workers the transfer is only slower.
            if thread::Builder::new()
                .name("cuspan-transfer".into())
                .spawn(serve)
                .is_ok()
            {
                self.started += 1;
                self.idle += 1;
            }
        }
        to_wake
    }
}

/// The pool must not be locked. Else the workers would queue up for its lock, and each would wake only after the one before.
fn wake(workers: usize) {
    for _ in 0..workers {
        OFFERED.notify_one();
    }
}

/// Runs `own` here, and `help` on up to `threads - 1` workers, which are shared evenly with the other transfers. All must be
/// done once `own` and the workers that have started have returned.
pub(super) fn share(device: Device, threads: usize, help: Help<'_>, own: impl FnOnce()) {
    struct Withdraw(Offer);
    impl Drop for Withdraw {
        fn drop(&mut self) {
            POOL.lock()
                .find(&self.0)
                .into_iter()
                .for_each(|transfer| transfer.wanted = 0);
            *self.0.write() = None;
            let mut pool = POOL.lock();
            pool.transfers
                .retain(|transfer| !Arc::ptr_eq(&transfer.offer, &self.0));
            let to_wake = pool.call_workers();
            drop(pool);
            wake(to_wake);
        }
    }
    // SAFETY: `Withdraw` takes the reference back, even when unwinding, and waits for whoever is using it.
    let offer = Withdraw(Arc::new(RwLock::new(Some(unsafe {
        std::mem::transmute::<Help<'_>, Help<'static>>(help)
    }))));
    let to_wake = {
        let mut pool = POOL.lock();
        pool.transfers.push(Transfer {
            offer: offer.0.clone(),
            device,
            threads: 1,
            wanted: threads,
        });
        pool.call_workers()
    };
    wake(to_wake);
    own();
}

fn serve() {
    let mut pool = POOL.lock();
    loop {
        let mut next = pool.assign(None);
        if next.is_none() {
            OFFERED.wait(&mut pool);
            continue;
        }
        pool.idle -= 1;
        drop(pool);
        while let Some(offer) = next.clone() {
            let mut has_left = false;
            offer.read().inspect(|help| {
                help(&mut || {
                    next = POOL.lock().assign(Some(&offer));
                    has_left = next.as_ref().is_none_or(|next| !Arc::ptr_eq(next, &offer));
                    !has_left
                });
            });
            if !has_left {
                let mut pool = POOL.lock();
                pool.find(&offer)
                    .into_iter()
                    .for_each(|transfer| transfer.wanted = 0);
                next = pool.assign(Some(&offer));
            }
        }
        pool = POOL.lock();
        pool.idle += 1;
    }
}
