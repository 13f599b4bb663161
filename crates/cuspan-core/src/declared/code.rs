//! Loading a declared module: from an image that the build script has made, or else from its source.

use std::cmp::Reverse;
use std::fmt::Display;
use std::sync::Arc;

use crate::code::{Kernel, Module, ObjectCode, ObjectKind, Program, spell_macro_value};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Arch, Context, Device};

/// All that the program has of one module.
#[derive(Debug)]
pub struct Code {
    /// Its name in Rust.
    pub module: &'static str,
    /// The name expressions.
    pub kernels: &'static [&'static str],
    pub source: Option<Source<'static>>,
    pub images: &'static [Image],
}

#[derive(Debug)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub flags: &'a [&'a str],
}

/// The module, compiled for one architecture and one choice of its constants.
#[derive(Debug)]
pub struct Image {
    pub arch: &'static str,
    pub is_ptx: bool,
    /// As [`Define::describe`] gives them.
    pub defines: &'static str,
    /// Object code with its names.
    pub bytes: &'static [u8],
}

/// A macro, with its value in C++.
#[derive(Clone, Debug)]
pub struct Define {
    name: String,
    value: String,
}

#[derive(Clone, Debug)]
pub struct Loaded {
    module: Module,
    kernels: Arc<[Kernel]>,
}

impl Define {
    pub fn new(name: &str, value: impl Display) -> Self {
        Self {
            name: name.into(),
            value: spell_macro_value(&value),
        }
    }

    /// Such as `HEAD = 64, CAUSAL = true`.
    pub fn describe(defines: &[Self]) -> String {
        let each: Vec<String> = defines
            .iter()
            .map(|it| format!("{} = {}", it.name, it.value))
            .collect();
        each.join(", ")
    }
}

impl Source<'_> {
    pub fn program(&self, kernels: &[&str], defines: &[Define]) -> Program {
        let mut program = Program::new(self.text).name(self.name);
        for (name, text) in self.headers {
            program = program.header(*name, *text);
        }
        for flag in self.flags {
            program = program.flag(*flag);
        }
        for kernel in kernels {
            program = program.name_expression(*kernel);
        }
        for define in defines {
            program = program.define(&define.name, &define.value);
            // By this the declaration's checks see whether the source has redefined the macro.
            program = program.define(format!("__CUSPAN_GIVEN_{}", define.name), &define.value);
        }
        program
    }
}

impl Image {
    /// The architecture that it was made for, if a GPU of `gpu` can run it.
    fn arch_if_it_runs_on(&self, gpu: Arch) -> Option<Arch> {
        let arch: Arch = self.arch.parse().ok()?;
        let plain = Arch::new(arch.major(), arch.minor());
        let runs = if arch == plain.specific() {
            plain == gpu
        } else {
            plain <= gpu && (self.is_ptx || plain.major() == gpu.major())
        };
        runs.then_some(arch)
    }
}

impl Code {
    pub fn load(&self, context: &Context, defines: &[Define]) -> Result<Loaded> {
        let module = self.load_module(context, defines)?;
        // Looking a kernel up may load its code, which waits for the context. So no call does that later.
        let mut kernels: Vec<Kernel> = Vec::with_capacity(self.kernels.len());
        for name in self.kernels {
            kernels.push(module.kernel(name)?);
        }
        Ok(Loaded {
            module,
            kernels: kernels.into(),
        })
    }

    fn load_module(&self, context: &Context, defines: &[Define]) -> Result<Module> {
        let device = context.device();
        let described = Define::describe(defines);
        let mut refusal: Option<Error> = None;
        for image in self.images_for(device.arch(), &described) {
            let kind = if image.is_ptx {
                ObjectKind::Ptx
            } else {
                ObjectKind::Cubin
            };
            match Module::load_in(&ObjectCode::from_shipped(image.bytes, kind)?, context) {
                // The driver may be older than the compiler that made the image.
                Err(error)
                    if matches!(error.kind(), ErrorKind::Compile | ErrorKind::Unsupported) =>
                {
                    tracing::debug!(%error, image.arch, image.is_ptx, "a shipped image is refused");
                    refusal.get_or_insert(error);
                }
                outcome => return outcome,
            }
        }
        let unfit = || self.explain_no_image(device, &described, refusal.as_ref());
        let Some(source) = &self.source else {
            return Err(Error::new(ErrorKind::Unsupported, unfit()));
        };
        match source.program(self.kernels, defines).build_in(context) {
            Err(error) if error.kind() == ErrorKind::MissingLibrary && !self.images.is_empty() => {
                let message = format!("{}. Compiling them now has failed too: {error}", unfit());
                Err(Error::new(ErrorKind::MissingLibrary, message))
            }
            outcome => outcome,
        }
    }

    /// The best comes first: machine code before PTX, and the newest architecture before older ones.
    fn images_for(&self, gpu: Arch, defines: &str) -> Vec<&Image> {
        let mut images: Vec<(Arch, &Image)> = Vec::new();
        for image in self.images.iter().filter(|image| image.defines == defines) {
            images.extend(image.arch_if_it_runs_on(gpu).map(|arch| (arch, image)));
        }
        images.sort_by_key(|(arch, image)| (image.is_ptx, Reverse(*arch)));
        images.into_iter().map(|(_, image)| image).collect()
    }

    fn explain_no_image(&self, device: Device, defines: &str, refusal: Option<&Error>) -> String {
        let start = format!("cannot load the kernels `{}` on {device}", self.module);
        if self.images.is_empty() {
            return format!(
                "{start}: their source was left out, and the build script did not find their declaration. It must be a plain \
                 `#[kernels(…)]` module in `src`, or in a folder that `Shipment::folder` names"
            );
        }
        if let Some(refusal) = refusal {
            return format!(
                "{start}: the driver refuses their code. Update the driver, or build the program with the NVRTC of the \
                 driver's version, or with its source. The driver says: {refusal}"
            );
        }
        let with_defines = self
            .images
            .iter()
            .filter(|image| image.defines == defines && !image.is_ptx);
        let archs: Vec<&str> = with_defines.map(|image| image.arch).collect();
        if archs.is_empty() {
            return format!(
                "{start}: they were not built for {defines}. Add that to `#[values(…)]`, and build the program again"
            );
        }
        format!(
            "{start}: they were built for {}. Add \"{}\" to the list in build.rs, and build the program again",
            archs.join(", "),
            device.arch()
        )
    }
}

impl Loaded {
    #[inline(always)]
    pub fn kernel(&self, index: usize) -> &Kernel {
        &self.kernels[index]
    }

    pub fn module(&self) -> &Module {
        &self.module
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn image(arch: &'static str, is_ptx: bool, defines: &'static str) -> Image {
        Image {
            arch,
            is_ptx,
            defines,
            bytes: &[],
        }
    }

    static CODE: Code = Code {
        module: "gpu",
        kernels: &[],
        source: None,
        images: &[
            image("sm_80", false, ""),
            image("sm_86", false, ""),
            image("sm_89", false, "N = 2"),
            image("sm_90", false, ""),
            image("sm_90a", false, ""),
            image("sm_100f", false, ""),
            image("sm_90", true, ""),
        ],
    };

    fn choices(major: u32, minor: u32) -> Vec<String> {
        let name =
            |image: &Image| format!("{}{}", image.arch, if image.is_ptx { " PTX" } else { "" });
        CODE.images_for(Arch::new(major, minor), "")
            .into_iter()
            .map(name)
            .collect()
    }

    #[test]
    fn a_gpu_gets_the_nearest_machine_code_and_then_ptx() {
        assert_eq!(choices(8, 9), ["sm_86", "sm_80"]);
        assert_eq!(choices(9, 0), ["sm_90a", "sm_90", "sm_90 PTX"]);
        assert_eq!(choices(10, 3), ["sm_100f", "sm_90 PTX"]);
        assert_eq!(choices(12, 0), ["sm_90 PTX"]);
        assert!(choices(7, 5).is_empty());
    }
}
