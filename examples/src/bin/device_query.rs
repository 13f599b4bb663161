//! Prints every GPU with all its properties.

use anyhow::{Result, ensure};
use cuspan_core::{Device, ErrorKind};

fn main() -> Result<()> {
    let (major, minor) = cuspan_core::driver_version()?;
    println!(
        "The driver supports CUDA {major}.{minor}, and sees {} GPU(s).",
        Device::count()?
    );
    for gpu in Device::all()? {
        let (free, total) = (gpu.free_memory()?, gpu.total_memory());
        ensure!(free <= total, "{gpu} reports more memory free than it has");
        println!(
            "\n{gpu}: {}, UUID {}, PCI {}",
            gpu.arch(),
            gpu.uuid(),
            gpu.pci_bus_id()
        );
        println!("  {} MiB of {} MiB are free", free >> 20, total >> 20);
        for (name, value) in gpu.properties().iter() {
            match value {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    println!("  {name:48} needs a newer driver")
                }
                value => println!("  {name:48} {}", value?),
            }
        }
    }
    Ok(())
}
