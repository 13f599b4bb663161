//! Finding this process's place among the ranks, or starting them.

use std::env;
use std::net::TcpListener;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use cuspan_core::Device;

/// The variables for the rank, the number of ranks and the rank on this host: of torchrun, Open MPI, MPICH and Slurm.
const LAUNCHERS: [[&str; 3]; 4] = [
    ["RANK", "WORLD_SIZE", "LOCAL_RANK"],
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
    ],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
];

pub struct Place {
    pub rank: usize,
    pub size: usize,
    pub local_rank: usize,
}

pub fn number(variable: &str) -> Result<Option<usize>> {
    let parse = |text: String| {
        text.parse()
            .with_context(|| format!("{variable} must be a number, not {text:?}"))
    };
    env::var(variable).ok().map(parse).transpose()
}

impl Place {
    pub fn from_launcher() -> Result<Option<Self>> {
        for [rank, size, local_rank] in LAUNCHERS {
            if let (Some(rank), Some(size)) = (number(rank)?, number(size)?) {
                ensure!(rank < size, "there is no rank {rank} among {size}");
                return Ok(Some(Self {
                    rank,
                    size,
                    local_rank: number(local_rank)?.unwrap_or(rank),
                }));
            }
        }
        Ok(None)
    }
}

/// The number of ranks that the program's argument gives.
pub fn size_asked_for(default: usize) -> Result<usize> {
    let size = env::args().nth(1).map_or(Ok(default), |size| size.parse());
    let size: usize = size.context("the argument is the number of ranks")?;
    ensure!(size > 0, "there must be at least one rank");
    Ok(size)
}

/// Starts the ranks on this host, and waits for them.
pub fn start_ranks(size: usize) -> Result<()> {
    let gpus = Device::count()?;
    let port = TcpListener::bind(("127.0.0.1", 0))?.local_addr()?.port();
    if size > gpus {
        println!(
            "{size} ranks share {gpus} GPU(s), so each poses as a host of its own, over loopback."
        );
    }
    let start = |rank: usize| {
        let mut command = Command::new(env::current_exe()?);
        command
            .env("RANK", rank.to_string())
            .env("WORLD_SIZE", size.to_string())
            .env_remove("LOCAL_RANK");
        command
            .env("MASTER_ADDR", "127.0.0.1")
            .env("ID_PORT", port.to_string())
            .env("NCCL_SOCKET_IFNAME", "lo");
        if size > gpus {
            command
                .env("NCCL_HOSTID", format!("rank-{rank}"))
                .env("NCCL_IB_DISABLE", "1")
                .env("NCCL_RAS_ENABLE", "0");
        }
        command.spawn()
    };
    let ranks: Vec<Child> = (0..size).map(start).collect::<Result<_, _>>()?;
    let failed = ranks
        .into_iter()
        .map(|mut rank| rank.wait())
        .filter(|end| !end.as_ref().is_ok_and(|end| end.success()))
        .count();
    ensure!(failed == 0, "{failed} of {size} ranks failed");
    Ok(())
}
