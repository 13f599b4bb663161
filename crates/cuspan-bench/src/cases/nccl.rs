//! The host's time for a collective between two processes.
//!
//! The processes pose as two hosts that talk over loopback, so they may share a GPU. The raw
//! contender is a blocking communicator of their own. `with_event` adds the event that cuspan must
//! record after each call, so that its result can be used without waiting for the next one.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::ptr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cuspan_core::{Device, ErrorKind};
use cuspan_p2p::nccl::{self, Communicator, Reduction, UniqueId};
use cuspan_sys::nccl::{Nccl, ncclDataType_t, ncclRedOp_t, ncclResult_t, ncclUniqueId};

use crate::rig::verify;
use crate::timing::{Medians, race, time_each};

pub const CONTENDERS: &[&str] = &["cuspan", "raw", "with_event"];

const LEN: usize = 4096;
const ROUNDS: usize = 7;
const BATCH: u32 = 100;
pub const TIMEOUT: Duration = Duration::from_secs(60);

const LOOPBACK: [(&str, &str); 4] = [
    ("NCCL_SOCKET_IFNAME", "lo"),
    ("NCCL_IB_DISABLE", "1"),
    ("NCCL_RAS_ENABLE", "0"),
    ("NCCL_NET_PLUGIN", "none"),
];

pub fn is_installed() -> bool {
    !nccl::version().is_err_and(|error| error.kind() == ErrorKind::MissingLibrary)
}

/// The command that runs one rank of a case.
pub fn rank_command(case: &str, rank: usize) -> Result<Command> {
    let mut command = crate::child_command(case)?;
    command.args(["--rank", &rank.to_string()]);
    command
        .envs(LOOPBACK)
        .env("NCCL_HOSTID", format!("cuspan-bench-{rank}"));
    Ok(command)
}

/// Runs one rank. Rank 0 starts rank 1, and sends it an id for each contender.
pub fn all_reduce(case: &str, rank: usize, is_checked: bool) -> Result<Medians> {
    if rank == 1 {
        let mut bytes = [0; 2 * UniqueId::LEN];
        io::stdin().read_exact(&mut bytes)?;
        let (ours, raw) = bytes.split_at(UniqueId::LEN);
        let ids = [UniqueId::from_bytes(ours)?, UniqueId::from_bytes(raw)?];
        return race_all_reduce(ids, rank, is_checked);
    }
    let ids = [UniqueId::generate()?, UniqueId::generate()?];
    let mut other = rank_command(case, 1)?
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    let mut input = other.stdin.take().context("rank 1 has no input")?;
    for id in ids {
        input.write_all(id.as_bytes())?;
    }
    let medians = race_all_reduce(ids, rank, is_checked);
    if medians.is_err() {
        other.kill()?;
    }
    let status = other.wait()?;
    let medians = medians?;
    ensure!(status.success(), "rank 1 failed ({status})");
    Ok(medians)
}

fn check(code: ncclResult_t) -> Result<()> {
    ensure!(
        code == ncclResult_t::ncclSuccess,
        "NCCL returned {}",
        code.0
    );
    Ok(())
}

fn race_all_reduce([id, raw_id]: [UniqueId; 2], rank: usize, is_checked: bool) -> Result<Medians> {
    let gpu = Device::new(rank % Device::count()?)?;
    gpu.set_current(None)?;
    let ours = match is_checked {
        true => Communicator::join(&id, rank, 2, gpu, TIMEOUT)?,
        // SAFETY: both ranks run this function, and so make the same calls.
        false => unsafe { Communicator::join_unchecked(&id, rank, 2, gpu, TIMEOUT) }?,
    };
    let library = Nccl::load()?;
    let raw_id = ncclUniqueId {
        internal: std::array::from_fn(|at| raw_id.as_bytes()[at] as _),
    };
    let mut raw = ptr::null_mut();
    // SAFETY: `raw` is a valid place, and the GPU's context is current.
    check(unsafe { library.ncclCommInitRank()?(&mut raw, 2, raw_id, rank as i32) })?;

    let stream = gpu.create_stream()?;
    let source = stream.upload(&[1.0 + rank as f32; LEN])?;
    let mut sum = stream.zeros::<f32>(LEN)?;
    let raw_sum = stream.zeros::<f32>(LEN)?;
    let raw_all_reduce = library.ncclAllReduce()?;
    let raw_job = || {
        let (from, to) = (source.address() as _, raw_sum.address() as _);
        let (float, add) = (ncclDataType_t::ncclFloat32, ncclRedOp_t::ncclSum);
        // SAFETY: both buffers have `LEN` floats, and all their work is on this stream.
        check(unsafe { raw_all_reduce(from, to, LEN, float, add, raw, stream.as_raw()) })
    };
    let event = gpu.create_event()?;
    let raw_job_with_event = || {
        raw_job()?;
        // SAFETY: both are live, and nothing waits for the event.
        unsafe { raw!(cuEventRecord_v2000(event.as_raw(), stream.as_raw())) };
        Ok(())
    };
    let mut job = || Ok(ours.all_reduce(&mut sum, &source, Reduction::Sum, &stream)?);
    let settle = || Ok(stream.sync()?);
    let mut cuspan = || time_each(BATCH, &mut job, settle);
    let mut by_hand = || time_each(BATCH, raw_job, settle);
    let mut with_event = || time_each(BATCH, raw_job_with_event, settle);
    let medians = race(ROUNDS, &mut [&mut cuspan, &mut by_hand, &mut with_event])?;
    verify(
        &[3.0; LEN],
        &[&stream.download(&sum)?, &stream.download(&raw_sum)?],
    )?;
    // SAFETY: the communicator is idle, and not used again.
    check(unsafe { library.ncclCommDestroy()?(raw) })?;
    Ok(medians)
}
