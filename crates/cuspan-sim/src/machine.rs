//! The simulated hardware, and the text that describes it.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use cuspan_sim_runner::{MACHINE_VARIABLE, chosen_machine};

use crate::finding::become_owner;
use crate::memory::Kind;

const MAX_GPUS: usize = 16;
const PEERS_WITHOUT_A_SWITCH: usize = 8;

/// The architectures that a simulated GPU can have.
pub(crate) const ARCHS: [u32; 19] = [
    50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121,
];
const DEFAULT_DRIVER: i32 = 13000;

static CHOSEN: OnceLock<Result<Machine, MachineError>> = OnceLock::new();

/// A simulated machine, parsed from `KIND:N[,option…]`.
///
/// | Kind | Its GPUs |
/// | --- | --- |
/// | `nvlink` | are all peers |
/// | `pcie` | are all capable, and can each enable eight peers |
/// | `isolated` | have no peer access |
/// | `broken` | report peer access, and lose the data once it is enabled |
///
/// | Option | Meaning |
/// | --- | --- |
/// | `driver=12.0` | The driver's CUDA version; 13.0 by default |
/// | `arch=80+90` | Architectures, cycled over the GPUs; 90 by default |
/// | `memory=256M` | Memory per GPU, in bytes or with `K`, `M` or `G`; 80G by default |
/// | `pools=off` | No memory pools |
/// | `managed=off` | No concurrent managed access |
/// | `register=off` | Host memory cannot be registered, as under WSL |
/// | `only=pool` | On a `broken` machine, only `pool`, `plain` or `growable` memory loses data |
/// | `peer_error=205` | Links are reported, and enabling one fails with this code |
/// | `fail=N` | The N-th driver call fails |
/// | `leaks=off` | Leaks are no findings |
///
/// ```
/// let machine: cuspan_sim::Machine = "pcie:10,arch=80+90".parse()?;
/// # Ok::<(), cuspan_sim::MachineError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Machine {
    spec: String,
    pub(crate) links: Links,
    pub(crate) gpus: usize,
    driver: i32,
    archs: Vec<u32>,
    pub(crate) memory: usize,
    pub(crate) pools: bool,
    pub(crate) concurrent_managed: bool,
    pub(crate) host_register: bool,
    lossy_memory: Option<LossyMemory>,
    pub(crate) peer_error: Option<u32>,
    pub(crate) fail: u64,
    pub(crate) leaks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Links {
    Nvlink,
    Pcie,
    Isolated,
    Broken,
}

#[derive(Clone, Copy, Debug)]
enum LossyMemory {
    Pool,
    Plain,
    Growable,
}

/// A text that describes no machine.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{spec:?} is no simulated machine: {why}")]
pub struct MachineError {
    spec: String,
    why: String,
}

/// Chooses the process's machine, in place of `CUSPAN_SIM_MACHINE`. Choosing the same again is fine.
///
/// From now on, the calling test's findings are [its own](crate::take_findings).
///
/// # Panics
/// If the process has another machine already, because it chose one or has called the simulator.
pub fn set_machine(machine: Machine) {
    become_owner();
    let chosen = CHOSEN.get_or_init(|| Ok(machine.clone()));
    assert!(
        chosen
            .as_ref()
            .is_ok_and(|chosen| chosen.spec == machine.spec),
        "cannot simulate {machine}: a process has one machine, which is chosen before the simulator's first use"
    );
}

/// The process's machine. A bad description is printed once.
pub(crate) fn chosen() -> Option<&'static Machine> {
    let read = || {
        chosen_machine()
            .parse()
            .inspect_err(|error| eprintln!("cuspan-sim: {MACHINE_VARIABLE}: {error}"))
    };
    CHOSEN.get_or_init(read).as_ref().ok()
}

/// The CUDA version of the driver, which is NVRTC's too.
pub(crate) fn driver_version() -> i32 {
    chosen().map_or(DEFAULT_DRIVER, |machine| machine.driver)
}

impl Machine {
    pub(crate) fn arch(&self, gpu: usize) -> u32 {
        self.archs[gpu % self.archs.len()]
    }

    pub(crate) fn can_peer(&self, accessor: usize, owner: usize) -> bool {
        accessor != owner && self.links != Links::Isolated
    }

    /// Whether a peer's accesses to this kind of memory are lost.
    pub(crate) fn loses(&self, memory: Kind) -> bool {
        let is_affected = match self.lossy_memory {
            None => true,
            Some(LossyMemory::Pool) => matches!(memory, Kind::Pooled(_)),
            Some(LossyMemory::Plain) => matches!(memory, Kind::Plain),
            Some(LossyMemory::Growable) => matches!(memory, Kind::Reserved),
        };
        self.links == Links::Broken && is_affected
    }

    pub(crate) fn max_peers(&self) -> usize {
        if self.links == Links::Pcie {
            PEERS_WITHOUT_A_SWITCH
        } else {
            MAX_GPUS
        }
    }

    fn parse(spec: &str) -> Result<Self, String> {
        let mut parts = spec.split(',').map(str::trim);
        let (kind, count) = parts
            .next()
            .and_then(|head| head.split_once(':'))
            .ok_or("expected KIND:N")?;
        let links = match kind {
            "nvlink" => Links::Nvlink,
            "pcie" => Links::Pcie,
            "isolated" => Links::Isolated,
            "broken" => Links::Broken,
            _ => return Err("the kinds are nvlink, pcie, isolated and broken".into()),
        };
        let gpus = count
            .parse()
            .ok()
            .filter(|gpus| *gpus <= MAX_GPUS)
            .ok_or("N must be 0 to 16")?;
        let mut machine = Self {
            spec: spec.into(),
            links,
            gpus,
            driver: DEFAULT_DRIVER,
            archs: vec![90],
            memory: 80 << 30,
            pools: true,
            concurrent_managed: true,
            host_register: true,
            lossy_memory: None,
            peer_error: None,
            fail: 0,
            leaks: true,
        };
        parts.try_for_each(|option| machine.set(option))?;
        Ok(machine)
    }

    fn set(&mut self, option: &str) -> Result<(), String> {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        let switch = || match value {
            "on" => Ok(true),
            "off" => Ok(false),
            _ => Err(format!("{key} must be on or off")),
        };
        match key {
            "driver" => {
                self.driver = version(value).ok_or("driver must be a version from 12.0 to 13.9")?
            }
            "arch" => {
                let arch = |text: &str| text.parse().ok().filter(|arch| ARCHS.contains(arch));
                let archs: Option<_> = value.split('+').map(arch).collect();
                self.archs = archs.ok_or(format!("arch must be among {ARCHS:?}, joined by +"))?;
            }
            "memory" => {
                self.memory = size(value).ok_or("memory must be a size such as 256M or 8G")?
            }
            "pools" => self.pools = switch()?,
            "managed" => self.concurrent_managed = switch()?,
            "register" => self.host_register = switch()?,
            "only" => {
                self.lossy_memory = Some(match (self.links, value) {
                    (Links::Broken, "pool") => LossyMemory::Pool,
                    (Links::Broken, "plain") => LossyMemory::Plain,
                    (Links::Broken, "growable") => LossyMemory::Growable,
                    _ => {
                        return Err(
                            "only goes with broken, and must be pool, plain or growable".into()
                        );
                    }
                });
            }
            "leaks" => self.leaks = switch()?,
            "peer_error" => {
                let code = value.parse().ok().filter(|code| *code > 0);
                self.peer_error =
                    Some(code.ok_or("peer_error must be the number of a driver error")?);
            }
            "fail" => {
                self.fail = value
                    .parse()
                    .map_err(|_| "fail must be the number of a call")?
            }
            _ => {
                return Err(
                    "the options are driver, arch, memory, pools, managed, register, only, peer_error, fail and leaks".into(),
                );
            }
        }
        Ok(())
    }
}

fn version(text: &str) -> Option<i32> {
    let (major, minor) = text.split_once('.')?;
    let (major, minor): (i32, i32) = (major.parse().ok()?, minor.parse().ok()?);
    ((12..=13).contains(&major) && (0..=9).contains(&minor)).then(|| major * 1000 + minor * 10)
}

fn size(text: &str) -> Option<usize> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .ok()?;
    bytes
        .try_into()
        .ok()
        .filter(|bytes| (1..=1 << 40).contains(bytes))
}

impl FromStr for Machine {
    type Err = MachineError;

    fn from_str(spec: &str) -> Result<Self, MachineError> {
        Self::parse(spec).map_err(|why| MachineError {
            spec: spec.into(),
            why,
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spec)
    }
}
