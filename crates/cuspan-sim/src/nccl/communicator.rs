//! The arguments of the calls that make a communicator: ids, settings and ranks.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;

use cuspan_sys::nccl::{
    NCCL_API_MAGIC, NCCL_SPLIT_NOCOLOR, ncclComm_t, ncclConfig_t, ncclResult_t as Code,
    ncclUniqueId,
};

use super::group::{self, Task};
use crate::driver::{Handle, Sim};
use crate::engine::collective::{Choice, Failure, Joiner, Outcome, Place, Rank, patience};
use crate::finding::FindingKind;

/// An id starts as NCCL's do, with a number and then a `sockaddr_in`. This one is 127.0.0.1:1, where nothing listens.
const HEAD: [u8; 24] = *b"\0\0\0\0\0\0\0\0\x02\0\0\x01\x7f\0\0\x01\0\0\0\0\0\0\0\0";
/// The rest of an id is this, the process's id, a space, and the communicator's number.
const PREFIX: &str = "cuspan-sim ";
/// What a setting that the program has left alone holds.
const UNSET: c_int = c_int::MIN;

fn open(sim: &mut Sim) -> Outcome<u64> {
    patience().map_err(Failure::argument)?;
    Ok(sim.collectives.open())
}

pub(super) fn new_id(sim: &mut Sim) -> Outcome<ncclUniqueId> {
    let text = format!("{PREFIX}{} {}", std::process::id(), open(sim)?);
    let mut id = ncclUniqueId::default();
    let bytes = HEAD.into_iter().chain(text.bytes());
    for (to, byte) in id.internal.iter_mut().zip(bytes) {
        *to = byte as c_char;
    }
    Ok(id)
}

fn world_of(id: &ncclUniqueId, rank: c_int) -> Outcome<u64> {
    let text: String = id
        .internal
        .iter()
        .skip(HEAD.len())
        .take_while(|it| **it != 0)
        // Whether `c_char` is signed depends on the platform.
        .map(|it| char::from(it.to_ne_bytes()[0]))
        .collect();
    let parts = text
        .strip_prefix(PREFIX)
        .and_then(|rest| rest.split_once(' '));
    match parts.and_then(|(process, world)| Some((process.parse::<u32>().ok()?, world.parse().ok()?))) {
        Some((process, world)) if process == std::process::id() => Ok(world),
        Some((process, _)) => Err(Failure::usage(format!(
            "rank {rank}'s ncclCommInitRank waits for the ranks of process {process}, and the simulator joins only those of one process"
        ))
        .reported(FindingKind::Collective)),
        None => Err(Failure::argument("the unique id is not from the simulator's ncclGetUniqueId")),
    }
}

/// In a group the handle is given at once, since its place need not last until the group ends.
fn new_rank(sim: &mut Sim, place: Place) -> (Handle, Option<Place>) {
    let handle: Handle = sim.new_handle();
    if group::is_open() {
        place.set(handle);
        sim.collectives.promised.insert(handle);
    }
    (handle, (!group::is_open()).then_some(place))
}

/// The other settings tune NCCL, and change no result.
///
/// # Safety
/// `config` must be null, or have the fields that every version has.
unsafe fn is_blocking(config: *const ncclConfig_t, default: bool) -> Outcome<bool> {
    let asked: c_int = if config.is_null() {
        UNSET
    } else {
        // SAFETY: the caller's promise. No reference is made, since an older version's struct is shorter.
        let (size, magic, blocking) =
            unsafe { ((*config).size, (*config).magic, (*config).blocking) };
        if magic != NCCL_API_MAGIC || size < offset_of!(ncclConfig_t, cgaClusterSize) {
            return Err(Failure::argument(
                "the settings did not start as NCCL_CONFIG_INITIALIZER",
            ));
        }
        blocking
    };
    let forced: Option<c_int> = std::env::var("NCCL_COMM_BLOCKING")
        .ok()
        .and_then(|it| it.trim().parse().ok());
    match (asked, forced) {
        (UNSET | 0 | 1, Some(blocking @ (0 | 1))) | (blocking @ (0 | 1), _) => Ok(blocking == 1),
        (UNSET, _) => Ok(default),
        _ => Err(Failure::argument(format!(
            "the setting `blocking` must be 0 or 1, not {asked}"
        ))),
    }
}

/// # Safety
/// `out` and `config` must each be null or valid.
pub(super) unsafe fn init_rank(
    out: *mut ncclComm_t,
    [rank, size]: [c_int; 2],
    id: &ncclUniqueId,
    config: *const ncclConfig_t,
) -> Code {
    group::add(0, |sim| {
        // SAFETY: the caller's promise.
        let (place, is_blocking) = unsafe { (Place::new(out)?, is_blocking(config, true)?) };
        if !(0..size).contains(&rank) {
            return Err(Failure::argument(format!(
                "there is no rank {rank} among {size}"
            )));
        }
        let (world, gpu) = (world_of(id, rank)?, sim.runtime_gpu()?);
        let (index, size, context) = (rank as usize, size as usize, sim.runtime_context(gpu));
        let (handle, place) = new_rank(sim, place);
        Ok([Task::Join(
            world,
            Joiner {
                index,
                size,
                gpu,
                context,
                is_blocking,
                handle,
                place,
            },
        )])
    })
}

/// # Safety
/// `out` must be null or have `count` places, and `gpus` be null or have that many ordinals.
pub(super) unsafe fn init_all(out: *mut ncclComm_t, count: c_int, gpus: *const c_int) -> Code {
    group::add(0, |sim| {
        if count < 1 {
            return Err(Failure::argument(format!(
                "a communicator cannot have {count} ranks"
            )));
        }
        // SAFETY: there are no settings.
        let (world, is_blocking) = (open(sim)?, unsafe { is_blocking(std::ptr::null(), true) }?);
        let size: usize = count as usize;
        let join = |index: usize| {
            // SAFETY: the caller's promise. A null `out` is refused at the first index.
            let (place, ordinal): (Place, c_int) = unsafe {
                (
                    Place::new(out.add(index))?,
                    if gpus.is_null() {
                        index as c_int
                    } else {
                        *gpus.add(index)
                    },
                )
            };
            let gpu: usize = sim
                .gpu(ordinal)
                .map_err(|_| Failure::argument(format!("there is no GPU {ordinal}")))?;
            let context: Handle = sim.runtime_context(gpu);
            let (handle, place) = new_rank(sim, place);
            Ok(Task::Join(
                world,
                Joiner {
                    index,
                    size,
                    gpu,
                    context,
                    is_blocking,
                    handle,
                    place,
                },
            ))
        };
        (0..size).map(join).collect::<Outcome<Vec<Task>>>()
    })
}

/// # Safety
/// `out` must be null or stay valid until the split is complete, and `config` be null or valid.
pub(super) unsafe fn split(
    parent: Handle,
    [color, key]: [c_int; 2],
    out: *mut ncclComm_t,
    config: *const ncclConfig_t,
) -> Code {
    group::add(parent, |sim| {
        let &mut Rank {
            index,
            size,
            gpu,
            context,
            is_blocking: inherited,
            ..
        } = sim.collectives.active(parent)?;
        // SAFETY: the caller's promise.
        let (place, is_blocking) = unsafe {
            (
                Place::new(out)?,
                is_blocking(config, inherited || !config.is_null())?,
            )
        };
        if color < NCCL_SPLIT_NOCOLOR {
            return Err(Failure::argument(format!("a colour cannot be {color}")));
        }
        let joiner = Joiner {
            index,
            size,
            gpu,
            context,
            is_blocking,
            handle: sim.new_handle(),
            place: Some(place),
        };
        Ok([Task::Split(
            parent,
            Choice {
                color: (color >= 0).then_some(color),
                key,
                joiner,
            },
        )])
    })
}
