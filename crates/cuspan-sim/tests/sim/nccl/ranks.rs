//! Just enough over raw NCCL to keep tests short.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cuspan_sys::nccl::{NCCL_API_MAGIC, Nccl, ncclComm_t, ncclConfig_t, ncclUniqueId};
pub use cuspan_sys::nccl::{ncclDataType_t as Type, ncclRedOp_t as Op, ncclResult_t as Code};

use crate::cuda::{CUstream, Memory, Result, enter, read, stream};
use crate::harness::{Needs, sim};

pub const OK: Code = Code::ncclSuccess;
pub const USAGE: Code = Code::ncclInvalidUsage;
pub const ARGUMENT: Code = Code::ncclInvalidArgument;
pub const INT: Type = Type::ncclInt32;
pub const SUM: Op = Op::ncclSum;
/// How many `i32`s a rank's buffers hold.
pub const LEN: usize = 16;

/// Calls NCCL, and gives its code.
macro_rules! nccl {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = crate::nccl::ranks::library().$name().expect("NCCL has the function");
        // SAFETY: tests pass valid host pointers. Bad handles and device addresses go only where the simulator checks them.
        unsafe { function($($argument),*) }
    }};
}

/// Calls a function that takes a communicator and a stream last, with those of a rank.
macro_rules! on {
    ($rank:expr, $name:ident($($argument:expr),*)) => {
        nccl!($name($($argument,)* $rank.comm, $rank.stream))
    };
}

pub fn library() -> &'static Nccl {
    Nccl::load().expect("the simulator brings its NCCL")
}

/// A machine on which a wait that is given up only after the patience fails the test as hung.
pub fn patient(machine: &str) -> Needs {
    sim(machine).env("CUSPAN_SIM_PATIENCE", "1000")
}

pub fn impatient(machine: &str) -> Needs {
    sim(machine).env("CUSPAN_SIM_PATIENCE", "0.5")
}

pub fn last_error() -> String {
    let text = nccl!(ncclGetLastError(null_mut()));
    // SAFETY: the text ends in a zero.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

pub fn unique_id() -> ncclUniqueId {
    let mut id = ncclUniqueId::default();
    assert_eq!(nccl!(ncclGetUniqueId(&mut id)), OK);
    id
}

pub fn non_blocking() -> ncclConfig_t {
    ncclConfig_t {
        size: size_of::<ncclConfig_t>(),
        magic: NCCL_API_MAGIC,
        blocking: 0,
        ..Default::default()
    }
}

pub fn state(comm: ncclComm_t) -> Code {
    let mut state: Code = OK;
    assert_eq!(nccl!(ncclCommGetAsyncError(comm, &mut state)), OK);
    state
}

/// Makes calls in a group, and gives the code of its end.
pub fn group(calls: impl FnOnce()) -> Code {
    assert_eq!(nccl!(ncclGroupStart()), OK);
    calls();
    nccl!(ncclGroupEnd())
}

/// Makes a valid call for each rank in one group, and gives the code of its end.
pub fn together(ranks: &[Rank], call: impl Fn(&Rank) -> Code) -> Code {
    group(|| {
        ranks
            .iter()
            .for_each(|rank| assert_eq!(call(rank), OK, "{}", last_error()))
    })
}

/// Rank `index` on the GPU of that number. Its source holds `100 * index + 1` and up, and its target zeros. Dropping it aborts it.
pub struct Rank {
    pub index: usize,
    pub comm: ncclComm_t,
    pub stream: CUstream,
    pub source: Memory,
    pub target: Memory,
}

// SAFETY: the handles work on any thread.
unsafe impl Send for Rank {}
// SAFETY: as above.
unsafe impl Sync for Rank {}

impl Rank {
    pub fn new(index: usize, comm: ncclComm_t) -> Result<Self> {
        enter(index as i32)?;
        let values: Vec<i32> = (1..=LEN).map(|at| (100 * index + at) as i32).collect();
        Ok(Self {
            index,
            comm,
            stream: stream()?,
            source: Memory::from(&values)?,
            target: Memory::from(&[0; LEN])?,
        })
    }

    pub fn from(&self) -> *mut c_void {
        self.source.0 as _
    }

    pub fn to(&self) -> *mut c_void {
        self.target.0 as _
    }

    pub fn sum(&self, count: usize) -> Code {
        on!(self, ncclAllReduce(self.from(), self.to(), count, INT, SUM))
    }

    pub fn result(&self, count: usize) -> Result<Vec<i32>> {
        read(self.stream, self.target.0, count)
    }

    pub fn abort(&mut self) {
        assert_eq!(nccl!(ncclCommAbort(std::mem::take(&mut self.comm))), OK);
    }

    pub fn destroy(&mut self) -> Code {
        nccl!(ncclCommDestroy(std::mem::take(&mut self.comm)))
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        nccl!(ncclCommAbort(self.comm));
    }
}

/// A rank on each of the first GPUs, before any operation.
pub fn fresh<const N: usize>() -> Result<[Rank; N]> {
    let mut comms: [ncclComm_t; N] = [null_mut(); N];
    assert_eq!(
        nccl!(ncclCommInitAll(comms.as_mut_ptr(), N as i32, null_mut())),
        OK
    );
    let ranks: Vec<Rank> = (0..N)
        .map(|index| Rank::new(index, comms[index]))
        .collect::<Result<_>>()?;
    ranks
        .try_into()
        .map_err(|_| "there are as many as asked for".into())
}

/// The same once they are connected in every way, so that no call waits on the host.
pub fn connected<const N: usize>() -> Result<[Rank; N]> {
    let ranks: [Rank; N] = fresh()?;
    assert_eq!(
        together(&ranks, |it| on!(it, ncclBcast(it.to(), 1, INT, 0))),
        OK
    );
    for peer in 0..N as i32 {
        let exchange = |it: &Rank| {
            assert_eq!(
                on!(
                    it,
                    ncclSend(null_mut(), 0, INT, (it.index as i32 + peer) % N as i32)
                ),
                OK
            );
            on!(
                it,
                ncclRecv(
                    null_mut(),
                    0,
                    INT,
                    ((it.index + N) as i32 - peer) % N as i32
                )
            )
        };
        assert_eq!(together(&ranks, exchange), OK);
    }
    ranks.iter().try_for_each(|rank| rank.result(1).map(drop))?;
    Ok(ranks)
}
