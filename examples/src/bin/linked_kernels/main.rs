//! Links a kernel with a device function from another source, optimising across the two.

use anyhow::Result;
use cuspan_core::{Device, ErrorKind, LaunchConfig, Linker, ObjectKind, Program};
use cuspan_examples::{skip, verify};

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let compile = |source: &str| {
        Program::new(source)
            .arch(gpu.arch())
            .relocatable(true)
            .output(ObjectKind::LtoIr)
            .compile()
    };
    let link = || {
        Linker::new()
            .input(&compile(include_str!("caller.cu"))?)
            .input(&compile(include_str!("activation.cu"))?)
            .build(gpu)
    };
    let module = match link() {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::MissingLibrary | ErrorKind::Unsupported
            ) =>
        {
            skip(error)
        }
        Err(error)
            if error
                .log()
                .is_some_and(|log| log.contains("unrecognized option")) =>
        {
            skip(format!("this NVRTC cannot compile for linking: {error}"))
        }
        linked => linked?,
    };

    let stream = gpu.create_stream()?;
    let mut x = stream.upload(&(-32..32).collect::<Vec<i32>>())?;
    // SAFETY: each of the 64 threads changes its own element.
    unsafe {
        stream.launch(
            &module.kernel("apply")?,
            LaunchConfig::new(1, 64),
            (&mut x,),
        )?
    };
    verify(
        "the linked activation",
        &stream.download(&x)?,
        (-32..32).map(|x: i32| x.max(0)),
    )
}
