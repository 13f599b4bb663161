//! A kernel that includes `cuda_fp16.h`: from the disk cache, against compiling it with NVRTC's own cache off.

use anyhow::Result;
use cuspan_core::half::f16;
use cuspan_core::{LaunchConfig, Module, Program};

use crate::rig::{Rig, verify};
use crate::timing::{Medians, race, time};

pub fn run(rig: &Rig) -> Result<Medians> {
    let cached = Program::new(include_str!("../halves.cu"));
    let fresh = cached.clone().cache(false).flag("--no-cache");
    let build = |program: &Program| {
        let mut module: Option<Module> = None;
        let seconds = time(|| Ok(program.build(rig.gpu).map(|built| module = Some(built))?))?;
        let mut numbers = rig.stream.upload(&[f16::from_f32(1.5)])?;
        for module in module.iter() {
            // SAFETY: the one thread changes the one element.
            unsafe {
                rig.stream.launch(
                    &module.kernel("square")?,
                    LaunchConfig::new(1, 1),
                    (&mut numbers,),
                )?
            };
        }
        verify(&[f16::from_f32(2.25)], &[&rig.stream.download(&numbers)?]).map(|()| seconds)
    };
    race(11, &mut [&mut || build(&cached), &mut || build(&fresh)])
}
