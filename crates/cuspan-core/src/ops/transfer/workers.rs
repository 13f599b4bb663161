//! The threads that help with large transfers. They start on first need, and sleep when there is no work.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::{Condvar, Mutex, RwLock};

use crate::error::Result;
use crate::variable;

/// More threads than this gain nothing on a PCIe 5 link, and their chunks leave room for small uploads.
const MOST_PER_TRANSFER: usize = 12;
const UNSET: usize = usize::MAX;

static CAP: AtomicUsize = AtomicUsize::new(UNSET);
static PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// Caps the threads that large transfers to and from slices use, the caller's included. With 0 or 1 the driver
/// moves the data by itself.
///
/// This overrides `CUSPAN_TRANSFER_THREADS`. With neither, a transfer uses up to 12, and all transfers together
/// start fewer threads than there are processors.
pub fn set_transfer_threads(threads: usize) {
    CAP.store(threads.min(UNSET - 1), Ordering::Relaxed);
}

fn cap() -> Result<usize> {
    static VARIABLE: LazyLock<Result<Option<usize>>> = LazyLock::new(|| {
        variable::read("CUSPAN_TRANSFER_THREADS", "a number of threads", |text| text.parse().ok())
    });
    let cap = match CAP.load(Ordering::Relaxed) {
        UNSET => VARIABLE.clone()?.unwrap_or(UNSET),
        cap => cap,
    };
    Ok(cap.min(*PROCESSORS))
}

/// How many threads one transfer may use.
pub(super) fn threads() -> Result<usize> {
    Ok(cap()?.min(MOST_PER_TRANSFER))
}

type Work<'a> = &'a (dyn Fn() + Sync);
/// Workers hold it for reading while they work. Its owner empties it, which waits for them.
type Offer = Arc<RwLock<Option<Work<'static>>>>;

struct Pool {
    offers: VecDeque<Offer>,
    started: usize,
    idle: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { offers: VecDeque::new(), started: 0, idle: 0 });
static OFFERED: Condvar = Condvar::new();

/// Runs `work` here and on up to `threads - 1` workers. It must be all done once the call here returns and the
/// workers that have started have returned too.
pub(super) fn share(threads: usize, work: Work<'_>) {
    struct Withdraw(Offer);
    impl Drop for Withdraw {
        fn drop(&mut self) {
            *self.0.write() = None;
        }
    }
    // SAFETY: `Withdraw` takes the reference back, even when unwinding, and waits for whoever is using it.
    let offer = Withdraw(Arc::new(RwLock::new(Some(unsafe {
        std::mem::transmute::<Work<'_>, Work<'static>>(work)
    }))));
    let mut pool = POOL.lock();
    pool.offers.extend(std::iter::repeat_n(&offer.0, threads - 1).cloned());
    let allowed = cap().unwrap_or(1).saturating_sub(1 + pool.started);
    for _ in 0..pool.offers.len().saturating_sub(pool.idle).min(allowed) {
        // With fewer workers the transfer is only slower.
        if thread::Builder::new().name("cuspan-transfer".into()).spawn(serve).is_ok() {
            pool.started += 1;
            pool.idle += 1;
        }
    }
    drop(pool);
    (1..threads).for_each(|_| _ = OFFERED.notify_one());
    work();
    POOL.lock().offers.retain(|other| !Arc::ptr_eq(other, &offer.0));
}

fn serve() {
    loop {
        let mut pool = POOL.lock();
        OFFERED.wait_while(&mut pool, |pool| pool.offers.is_empty());
        let offer = pool.offers.pop_front();
        pool.idle -= 1;
        drop(pool);
        if let Some(offer) = offer {
            offer.read().inspect(|work| work());
        }
        POOL.lock().idle += 1;
    }
}
