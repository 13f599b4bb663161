//! Starting the driver, and who the GPUs are.

use std::ffi::{CStr, c_char};

use cuspan_sys::driver::CUuuid;

use super::Sim;
use crate::api::{Out, write_text};
use crate::code::{self, Answer, require};

pub(crate) fn init(sim: &mut Sim, flags: u32) -> Answer {
    require(flags == 0, code::INVALID_VALUE)?;
    require(!sim.gpus.is_empty(), code::NO_DEVICE)?;
    sim.initialize();
    Ok(())
}

pub(crate) fn driver_version(_: &mut Sim, out: Out<i32>) -> Answer {
    out.set(crate::machine::driver_version())
}

pub(crate) fn count(sim: &mut Sim, out: Out<i32>) -> Answer {
    out.set(sim.gpus.len() as i32)
}

pub(crate) fn get(sim: &mut Sim, out: Out<i32>, ordinal: i32) -> Answer {
    sim.gpu(ordinal)?;
    out.set(ordinal)
}

pub(crate) unsafe fn name(sim: &mut Sim, out: *mut c_char, room: i32, device: i32) -> Answer {
    let name = format!("Simulated GPU sm_{}", sim.machine.arch(sim.gpu(device)?));
    // SAFETY: the program gives `room` bytes at `out`.
    unsafe { write_text(out, room.try_into().unwrap_or(0), &name) }
}

pub(super) fn pci_bus(gpu: usize) -> i32 {
    0x10 + gpu as i32
}

pub(crate) unsafe fn pci_bus_id(sim: &mut Sim, out: *mut c_char, room: i32, device: i32) -> Answer {
    let id = format!("0000:{:02X}:00.0", pci_bus(sim.gpu(device)?));
    // SAFETY: the program gives `room` bytes at `out`.
    unsafe { write_text(out, room.try_into().unwrap_or(0), &id) }
}

pub(crate) fn by_pci_bus_id(sim: &mut Sim, out: Out<i32>, id: &CStr) -> Answer {
    let bus = id
        .to_string_lossy()
        .rsplit(':')
        .nth(1)
        .and_then(|bus| i32::from_str_radix(bus, 16).ok());
    let bus: i32 = bus.ok_or(code::INVALID_VALUE)?;
    out.set(
        (0..sim.gpus.len())
            .find(|gpu| pci_bus(*gpu) == bus)
            .ok_or(code::INVALID_DEVICE)? as i32,
    )
}

pub(crate) fn uuid(sim: &mut Sim, out: Out<CUuuid>, device: i32) -> Answer {
    let mut bytes = *b"cuspan-sim-gpu-\0";
    bytes[15] = sim.gpu(device)? as u8;
    out.set(CUuuid {
        bytes: bytes.map(|byte| byte as c_char),
    })
}

pub(crate) fn total_memory(sim: &mut Sim, out: Out<usize>, device: i32) -> Answer {
    sim.gpu(device)?;
    out.set(sim.machine.memory)
}
