//! `cuspan info`. It creates no context, so it works on GPUs that are busy or full.

use std::collections::BTreeMap;
use std::fmt;

use cuspan_core::{Device, ErrorKind, PropertyValue, Result};
use cuspan_p2p::{PeerLink, Reason, Topology};
use nvml_wrapper::Nvml;
use serde::{Serialize, Serializer};

use crate::hardware::{self, Hardware};
use crate::library::{Library, dotted};
use crate::machine;
use crate::output::{Bytes, CAUTION, FAINT, HEADING};

#[derive(Serialize)]
pub struct Report {
    simulated: bool,
    libraries: BTreeMap<String, Option<Installed>>,
    gpus: Vec<Gpu>,
    links: Vec<Link>,
    #[serde(skip)]
    topology: Topology,
}

#[derive(Serialize)]
struct Installed {
    version: Option<String>,
    path: String,
}

#[derive(Serialize)]
struct Gpu {
    ordinal: usize,
    name: &'static str,
    uuid: String,
    pci_bus_id: &'static str,
    compute_capability: String,
    multiprocessor_count: u32,
    memory_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    hardware: Option<Hardware>,
    #[serde(skip_serializing_if = "Option::is_none")]
    properties: Option<BTreeMap<&'static str, Property>>,
}

/// `None` if it is newer than the driver.
struct Property(Option<PropertyValue>);

#[derive(Serialize)]
struct Link {
    accessor: usize,
    owner: usize,
    can_access: bool,
    native_atomics: bool,
    performance_rank: Option<u32>,
    route: &'static str,
    reason: &'static str,
    detail: String,
}

impl Report {
    pub fn query(all_properties: bool) -> Result<Self> {
        let topology = Topology::query()?;
        let nvml = hardware::load().ok();
        let installed = |library: Library| {
            let found = library.find().ok()?;
            Some(Installed {
                version: found.version,
                path: found.path,
            })
        };
        Ok(Self {
            simulated: machine::is_simulated(),
            libraries: Library::ALL
                .map(|library| (library.key(), installed(library)))
                .into(),
            gpus: topology
                .devices()
                .iter()
                .map(|gpu| Gpu::query(*gpu, all_properties, nvml.as_ref()))
                .collect::<Result<_>>()?,
            links: topology.links().iter().map(Link::from).collect(),
            topology,
        })
    }
}

impl Gpu {
    fn query(gpu: Device, all_properties: bool, nvml: Option<&Nvml>) -> Result<Self> {
        let properties = gpu.properties().iter().map(|(name, value)| match value {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok((name, Property(None))),
            value => Ok((name, Property(Some(value?)))),
        });
        Ok(Self {
            ordinal: gpu.ordinal(),
            name: gpu.name(),
            uuid: gpu.uuid().to_string(),
            pci_bus_id: gpu.pci_bus_id(),
            compute_capability: dotted(gpu.compute_capability()),
            multiprocessor_count: gpu.properties().multiprocessor_count()?,
            memory_bytes: gpu.total_memory(),
            hardware: nvml.and_then(|nvml| Hardware::query(nvml, gpu).ok()),
            properties: all_properties
                .then(|| properties.collect::<Result<_>>())
                .transpose()?,
        })
    }
}

impl From<&PeerLink> for Link {
    fn from(link: &PeerLink) -> Self {
        Self {
            accessor: link.accessor.ordinal(),
            owner: link.owner.ordinal(),
            can_access: link.can_access,
            native_atomics: link.native_atomics,
            performance_rank: link.performance_rank,
            route: machine::route_name(link.route),
            reason: reason_name(link.reason),
            detail: link.reason.to_string(),
        }
    }
}

fn reason_name(reason: Reason) -> &'static str {
    match reason {
        Reason::Reported => "reported",
        Reason::NoLink => "no_link",
        Reason::TurnedOff => "turned_off",
        // The rest need a link that has been used, and this command uses none.
        _ => "other",
    }
}

impl Serialize for Property {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            None | Some(PropertyValue::Absent) => serializer.serialize_none(),
            Some(PropertyValue::Bool(value)) => value.serialize(serializer),
            Some(PropertyValue::Number(value)) => value.serialize(serializer),
            Some(PropertyValue::Bytes(value)) => value.serialize(serializer),
            Some(other) => serializer.collect_str(&other),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.simulated {
            writeln!(f, "{CAUTION}This is a simulated machine.{CAUTION:#}\n")?;
        }
        for library in Library::ALL {
            write!(f, "{HEADING}{:11}{HEADING:#}", library.title())?;
            match &self.libraries[&library.key()] {
                Some(Installed { version, path }) => {
                    writeln!(f, "{:10} {path}", library.version_text(version.as_deref()))?
                }
                None => writeln!(
                    f,
                    "{FAINT}not found (needed for {}){FAINT:#}",
                    library.needed_for()
                )?,
            }
        }
        if self.gpus.is_empty() {
            writeln!(
                f,
                "\nThe driver sees no GPU. `cuspan doctor` says what to try."
            )?;
        }
        self.gpus.iter().try_for_each(|gpu| write!(f, "\n{gpu}"))?;
        if !self.links.is_empty() {
            writeln!(
                f,
                "\n{HEADING}Links{HEADING:#}, as the driver reports them; `cuspan doctor` verifies them"
            )?;
            writeln!(f, "{}", self.topology)?;
        }
        Ok(())
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            ordinal,
            name,
            uuid,
            pci_bus_id,
            compute_capability,
            multiprocessor_count,
            ..
        } = self;
        let memory = Bytes(self.memory_bytes);
        writeln!(f, "{HEADING}GPU {ordinal:<7}{name}{HEADING:#}")?;
        writeln!(
            f,
            "{:11}{memory}, {multiprocessor_count} multiprocessors, compute capability {compute_capability}",
            ""
        )?;
        self.hardware
            .iter()
            .flat_map(Hardware::lines)
            .try_for_each(|line| writeln!(f, "{:11}{line}", ""))?;
        writeln!(f, "{:11}{FAINT}{pci_bus_id}  GPU-{uuid}{FAINT:#}", "")?;
        let width = self
            .properties
            .iter()
            .flatten()
            .map(|(name, _)| name.len())
            .max()
            .unwrap_or(0);
        self.properties
            .iter()
            .flatten()
            .try_for_each(|(name, value)| match value.0 {
                Some(value) => writeln!(f, "  {name:width$}  {value}"),
                None => writeln!(f, "  {name:width$}  {FAINT}needs a newer driver{FAINT:#}"),
            })
    }
}
