//! What to compile for, given the versions of the GPU, the compiler and the driver.

use std::fmt;

use super::ObjectKind;
use crate::runtime::Arch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Target {
    pub(super) arch: Arch,
    pub(super) kind: ObjectKind,
}

/// One installed version of NVRTC or nvJitLink.
pub(super) struct Release {
    pub(super) library: &'static str,
    /// Its wheel, without the suffix for CUDA 12.
    pub(super) wheel: &'static str,
    pub(super) version: (u32, u32),
    pub(super) origin: String,
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}.{} ({})",
            self.library, self.version.0, self.version.1, self.origin
        )
    }
}

impl Release {
    fn how_to_get(&self, major: u32) -> String {
        let Self { library, wheel, .. } = self;
        let (suffix, variable) = (
            if major == 12 { "-cu12" } else { "" },
            library.to_uppercase(),
        );
        format!(
            "install {library} {major} (`pip install {wheel}{suffix}`) and name it in CUSPAN_LIB{variable}"
        )
    }
}

/// A driver loads cubins from any compiler of its own major version or an older one.
pub(super) fn check_driver(release: &Release, (major, minor): (u32, u32)) -> Result<(), String> {
    if release.version.0 <= major {
        return Ok(());
    }
    let cure = release.how_to_get(major);
    Err(format!(
        "{release} is too new for the driver, which is for CUDA {major}.{minor}: {cure}, or update the driver"
    ))
}

/// Checks an architecture against the compiler's sorted list.
pub(super) fn check_arch(arch: Arch, release: &Release, known: &[Arch]) -> Result<(), String> {
    let (Some(&oldest), Some(&newest)) = (known.first(), known.last()) else {
        return Ok(());
    };
    let plain = Arch::new(arch.major(), arch.minor());
    if known.contains(&plain) {
        Ok(())
    } else if plain > newest {
        Err(format!(
            "{release} knows nothing newer than {newest}, so {arch} needs a newer {}",
            release.library
        ))
    } else if plain < oldest && plain.major() >= 5 && release.version.0 > 12 {
        Err(format!(
            "{release} starts at {oldest}; for {arch}, {}",
            release.how_to_get(12)
        ))
    } else {
        let known: Vec<String> = known.iter().map(Arch::to_string).collect();
        Err(format!(
            "{release} does not know {arch}, only {}",
            known.join(", ")
        ))
    }
}

impl Target {
    /// The GPU's own architecture if the compiler knows it. Else PTX for the nearest older one.
    pub(super) fn for_gpu(
        gpu: Arch,
        kind: ObjectKind,
        release: &Release,
        known: &[Arch],
    ) -> Result<Self, String> {
        match known.iter().rfind(|arch| **arch <= gpu) {
            Some(&arch) if arch != gpu && kind == ObjectKind::Cubin => {
                tracing::debug!("{release} does not know {gpu}, so it makes PTX for {arch}");
                Ok(Self {
                    arch,
                    kind: ObjectKind::Ptx,
                })
            }
            Some(&arch) => Ok(Self { arch, kind }),
            None => check_arch(gpu, release, known).map(|()| Self { arch: gpu, kind }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: [Arch; 4] = [
        Arch::new(7, 5),
        Arch::new(9, 0),
        Arch::new(10, 0),
        Arch::new(12, 0),
    ];

    fn nvrtc(major: u32, minor: u32) -> Release {
        Release {
            library: "NVRTC",
            wheel: "nvidia-cuda-nvrtc",
            version: (major, minor),
            origin: "lib".into(),
        }
    }

    fn for_gpu(major: u32, minor: u32) -> Result<(Arch, ObjectKind), String> {
        let target = Target::for_gpu(
            Arch::new(major, minor),
            ObjectKind::Cubin,
            &nvrtc(13, 0),
            &KNOWN,
        )?;
        Ok((target.arch, target.kind))
    }

    #[test]
    fn a_known_gpu_gets_a_cubin() {
        assert_eq!(for_gpu(9, 0), Ok((Arch::new(9, 0), ObjectKind::Cubin)));
    }

    #[test]
    fn an_unknown_gpu_gets_ptx_for_the_nearest_older_architecture() {
        assert_eq!(for_gpu(13, 0), Ok((Arch::new(12, 0), ObjectKind::Ptx)));
        assert_eq!(for_gpu(11, 0), Ok((Arch::new(10, 0), ObjectKind::Ptx)));
    }

    #[test]
    fn a_gpu_that_nvrtc_13_dropped_is_sent_to_nvrtc_12() {
        assert!(
            for_gpu(7, 0)
                .unwrap_err()
                .contains("install NVRTC 12 (`pip install nvidia-cuda-nvrtc-cu12`)")
        );
        assert!(for_gpu(3, 5).unwrap_err().contains("does not know sm_35"));
    }

    #[test]
    fn a_compiler_may_be_newer_than_the_driver_within_a_major_version() {
        assert_eq!(check_driver(&nvrtc(12, 9), (12, 0)), Ok(()));
        assert_eq!(check_driver(&nvrtc(12, 0), (13, 0)), Ok(()));
        let error = check_driver(&nvrtc(13, 0), (12, 8)).unwrap_err();
        assert!(
            error.contains("CUDA 12.8")
                && error.contains("NVRTC 12")
                && error.contains("CUSPAN_LIBNVRTC")
        );
    }
}
