//! Joining separately compiled programs.

mod nvjitlink;
mod runtime;
mod symbols;

use super::object::Notes;
use super::options::check_line;
use super::{ObjectCode, ObjectKind, from_c_text, target};
use crate::code::Module;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Arch, Device};
use symbols::Definitions;

/// Joins object code into one cubin or PTX, through nvJitLink, so that kernels can call device functions of other
/// programs.
///
/// Inputs are [relocatable](crate::Program::relocatable) cubins, PTX or fatbins, objects and static libraries from
/// `nvcc -dc`, or [LTO IR](ObjectKind::LtoIr), which is optimised as a whole. The inputs' name expressions carry over.
/// CUDA's device runtime is added where they need it, as a kernel that launches a kernel does.
///
/// ```no_run
/// use cuspan_core::{Device, Linker, ObjectKind, Program};
///
/// let gpu = Device::new(0)?;
/// let compile = |source| Program::new(source).arch(gpu.arch()).output(ObjectKind::LtoIr).compile();
/// let library = compile("__device__ int twice(int x) { return 2 * x; }")?;
/// let kernel = compile(r#"__device__ int twice(int); extern "C" __global__ void run(int* x) { *x = twice(*x); }"#)?;
/// let run = Linker::new().input(&library).input(&kernel).build(gpu)?.kernel("run")?;
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias("CUlinkState", "nvJitLinkHandle", "LinkerOptions"))]
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Linker {
    inputs: Vec<ObjectCode>,
    arch: Option<Arch>,
    flags: Vec<String>,
    output: Option<ObjectKind>,
}

impl Linker {
    /// A linker with no inputs.
    #[doc(alias("cuLinkCreate", "nvJitLinkCreate"))]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input. Logs call the first one `input 1`.
    #[doc(alias(
        "cuLinkAddData",
        "cuLinkAddFile",
        "nvJitLinkAddData",
        "nvJitLinkAddFile"
    ))]
    pub fn input(mut self, code: &ObjectCode) -> Self {
        self.inputs.push(code.clone());
        self
    }

    /// Sets the architecture. [`link`](Self::link) needs one; [`build`](Self::build) otherwise takes the GPU's.
    pub fn arch(mut self, arch: Arch) -> Self {
        self.arch = Some(arch);
        self
    }

    /// Sets what is made: a cubin (the default) or, from inputs that are all [LTO IR](ObjectKind::LtoIr), PTX.
    pub fn output(mut self, kind: ObjectKind) -> Self {
        self.output = Some(kind);
        self
    }

    /// Passes one option to nvJitLink as it is, such as `-lineinfo`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Links for the architecture that [`arch`](Self::arch) has set. This needs no GPU and no driver.
    ///
    /// # Errors
    /// [`ErrorKind::Compile`] with the linker's [log](Error::log), also if two inputs define one function or
    /// variable; [`ErrorKind::InvalidInput`] for no input or
    /// no architecture; [`ErrorKind::MissingLibrary`] without nvJitLink.
    #[doc(alias(
        "cuLinkComplete",
        "nvJitLinkComplete",
        "nvJitLinkGetLinkedCubin",
        "nvJitLinkGetLinkedPtx"
    ))]
    pub fn link(&self) -> Result<ObjectCode> {
        let why = "there is no architecture: set one with `arch`, or `build` for a device";
        self.link_for(self.arch.ok_or_else(|| invalid(why.into()))?)
    }

    /// Links for a GPU and loads the result there.
    ///
    /// # Errors
    /// Those of [`link`](Self::link) and [`Module::load`], and [`ErrorKind::Unsupported`] if nvJitLink is too
    /// new for the driver.
    pub fn build(&self, device: Device) -> Result<Module> {
        target::check_driver(&nvjitlink::release()?, crate::driver::driver_version()?).map_err(
            |why| {
                Error::new(
                    ErrorKind::Unsupported,
                    format!("cannot link for {device}: {why}"),
                )
            },
        )?;
        Module::load(&self.link_for(self.arch.unwrap_or(device.arch()))?, device)
    }

    fn link_for(&self, arch: Arch) -> Result<ObjectCode> {
        if self.inputs.is_empty() {
            return Err(invalid("there is no input".into()));
        }
        let mut flags = vec![format!("-arch={arch}")];
        if self
            .inputs
            .iter()
            .any(|input| input.kind() == ObjectKind::LtoIr)
            && !self.flags.contains(&"-lto".into())
        {
            flags.push("-lto".into());
        }
        let kind: ObjectKind = self.output.unwrap_or(ObjectKind::Cubin);
        match (
            kind,
            (1..)
                .zip(&self.inputs)
                .find(|(_, input)| input.kind() != ObjectKind::LtoIr),
        ) {
            (ObjectKind::Cubin, _) => {}
            (ObjectKind::Ptx, None) => flags.push("-ptx".into()),
            (ObjectKind::Ptx, Some((number, input))) => {
                return Err(invalid(format!(
                    "an `output` of PTX needs LTO IR, and input {number} is {}",
                    input.kind()
                )));
            }
            _ => {
                return Err(invalid(format!(
                    "the `output` is a cubin or PTX, not {kind}"
                )));
            }
        }
        for flag in &self.flags {
            check_line("flag", flag).map_err(invalid)?;
            if flag.starts_with("-arch") {
                return Err(invalid(format!("use `arch` in place of the flag {flag}")));
            }
            flags.push(flag.clone());
        }
        let definitions = Definitions::collect(&self.inputs, arch)?;
        let (image, log) = self
            .run(&flags, arch, kind)
            .map_err(|error| definitions.explain(error))?;
        definitions.check_log(&log)?;

        let mut notes = if kind == ObjectKind::Ptx {
            Notes::from_ptx(&from_c_text(&image))
        } else {
            self.kernel_notes(&flags, arch)
        };
        notes.log = log;
        for input in &self.inputs {
            notes.names.extend_from_slice(&input.notes().names);
            notes.types.extend(input.notes().types.clone());
        }
        Ok(ObjectCode::made(kind, &image, notes))
    }

    /// Links the inputs, with the device runtime if they need it. Returns the image and the log.
    fn run(&self, flags: &[String], arch: Arch, kind: ObjectKind) -> Result<(Vec<u8>, String)> {
        match nvjitlink::link(&self.inputs, flags, arch, kind) {
            Err(error) if runtime::is_missed(&error) => {
                let mut inputs = self.inputs.clone();
                inputs.push(runtime::find(&error)?);
                nvjitlink::link(&inputs, flags, arch, kind)
            }
            linked => linked,
        }
    }

    /// What is known about the kernels of the linked cubin.
    fn kernel_notes(&self, flags: &[String], arch: Arch) -> Notes {
        // LTO IR has no PTX until it is linked. Without any, nothing is known, and dependent launches are plain ones.
        if self
            .inputs
            .iter()
            .all(|input| input.kind() == ObjectKind::LtoIr)
        {
            let flags = [flags, &["-ptx".to_owned()]].concat();
            return match nvjitlink::link(&self.inputs, &flags, arch, ObjectKind::Ptx) {
                Ok((ptx, _)) => Notes::from_ptx(&from_c_text(&ptx)),
                Err(_) => Notes::default(),
            };
        }
        let mut notes = Notes::default();
        for input in self.inputs.iter().map(ObjectCode::notes) {
            notes.signatures.extend(input.signatures.clone());
            notes.early_starters.extend(input.early_starters.clone());
        }
        // Several inputs may have one template kernel, each compiled its own way, and the linker keeps any of them.
        for input in &self.inputs {
            let own = input.notes();
            let is_known = !own.signatures.is_empty() || input.kind() == ObjectKind::Ptx;
            notes.early_starters.retain(|kernel| {
                let may_have_it =
                    own.signatures.contains_key(kernel) || (!is_known && kernel.starts_with("_Z"));
                own.early_starters.contains(kernel) || !may_have_it
            });
        }
        notes
    }
}

fn invalid(why: String) -> Error {
    Error::invalid(format!("cannot link: {why}"))
}
