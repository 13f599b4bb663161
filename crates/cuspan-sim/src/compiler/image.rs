//! The simulator's "cubin" and "PTX", which carry source code. Real ones are never interpreted.

use std::ffi::CStr;

use cuspan_sys::driver::CUresult;

use super::options::{Options, Target};
use super::preprocess::Source;
use super::{Built, Unit, build, tools};
use crate::code;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = b"\x50\xed\x55\xba";
/// 64 bits, little-endian, version 1, CUDA's ABI, and then our mark in the padding.
const ELF_IDENTITY: &[u8; 16] = b"\x7fELF\x02\x01\x01\x33\x07cuspan\0";
pub(crate) const ELF_HEADER: usize = 64;
const SECTION_NAMES: &[u8] = b"\0.shstrtab\0.cuspan\0";
const UNIT_LINE: &str = "// cuspan-unit ";
const SOURCE_BEGIN: &str = "// cuspan-source-begin";
const SOURCE_END: &str = "// cuspan-source-end";
const NO_SOURCE: &str = "the simulator runs kernels from their CUDA C++ source, and this image carries none: it never reads \
    real PTX or cubins. Compile the source at run time with NVRTC, which the simulator serves. Or add it to the PTX as comments, \
    between the lines `// cuspan-source-begin` and `// cuspan-source-end`";

/// Why an image does not load.
pub(crate) struct Rejection {
    pub(crate) code: CUresult,
    pub(crate) why: String,
}

impl Rejection {
    pub(crate) fn new(code: CUresult, why: impl Into<String>) -> Self {
        Self {
            code,
            why: why.into(),
        }
    }

    /// For a program that has no log to read: prints why, and gives the code.
    pub(crate) fn tell(self) -> CUresult {
        if !self.why.is_empty() {
            eprintln!("cuspan-sim: cannot load a module: {}", self.why);
        }
        self.code
    }
}

impl From<CUresult> for Rejection {
    fn from(code: CUresult) -> Self {
        Self::new(code, "")
    }
}

fn payload(unit: &Unit, target: Target) -> String {
    serde_json::to_string(&(target, unit)).unwrap_or_default()
}

/// Declares a kernel as NVRTC's PTX does, for programs that read there what its parameters' types are and whether it waits.
pub(super) fn entry(symbol: &str, types: &[(char, usize)], waits: bool) -> String {
    let body = if waits { "griddepcontrol.wait;" } else { "" };
    let declare = |(at, (letter, size)): (usize, &(char, usize))| match letter {
        'b' => format!(".param .b8 p{at}[{size}]"),
        _ => format!(".param .{letter}{} p{at}", 8 * size),
    };
    format!(
        ".visible .entry {symbol}({}) {{ {body} }}\n",
        types
            .iter()
            .enumerate()
            .map(declare)
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// Ends in a zero.
pub(super) fn ptx(unit: &Unit, target: Target, entries: &str) -> Vec<u8> {
    let (arch, suffix) = (target.arch, if target.exact { "a" } else { "" });
    let header = format!(".version 8.0\n.target sm_{arch}{suffix}\n.address_size 64\n");
    format!(
        "// Made by cuspan-sim, for the simulator alone.\n{header}{entries}{UNIT_LINE}{}\n\0",
        payload(unit, target)
    )
    .into()
}

/// The ELF header, the payload as a text that ends in a zero, the sections' names, and their table.
pub(super) fn cubin(unit: &Unit, target: Target) -> Vec<u8> {
    let payload = payload(unit, target) + "\0";
    let names = ELF_HEADER + payload.len();
    let table = (names + SECTION_NAMES.len()).next_multiple_of(8);
    let put = |image: &mut Vec<u8>, fields: &[(usize, usize)]| {
        fields
            .iter()
            .for_each(|(value, bytes)| image.extend(&value.to_le_bytes()[..*bytes]));
    };
    let mut image = ELF_IDENTITY.to_vec();
    // Type, machine, version, entry, the places of the two tables, and flags.
    put(
        &mut image,
        &[
            (2, 2),
            (190, 2),
            (1, 4),
            (0, 8),
            (0, 8),
            (table, 8),
            (target.arch as usize, 4),
        ],
    );
    // The header's size, the entry size and length of each table, and the section with the names.
    put(
        &mut image,
        &[(ELF_HEADER, 2), (56, 2), (0, 2), (64, 2), (3, 2), (1, 2)],
    );
    image.extend(payload.bytes().chain(SECTION_NAMES.iter().copied()));
    image.resize(table, 0);
    let sections = [
        (0, 0, 0, 0),
        (1, 3, names, SECTION_NAMES.len()),
        (11, 1, ELF_HEADER, payload.len()),
    ];
    for (name, kind, offset, size) in sections {
        put(
            &mut image,
            &[
                (name, 4),
                (kind, 4),
                (0, 8),
                (0, 8),
                (offset, 8),
                (size, 8),
                (0, 8),
                (0, 8),
                (0, 8),
            ],
        );
    }
    image
}

fn parse_payload(payload: &[u8], code: CUresult) -> Result<(Target, Unit), Rejection> {
    serde_json::from_slice(payload)
        .map_err(|error| Rejection::new(code, format!("the image is damaged: {error}")))
}

fn parse_ptx(text: &str) -> Result<(Target, Unit), Rejection> {
    let invalid = |why: &str| Rejection::new(code::INVALID_PTX, why);
    let after = |start| {
        text.lines()
            .find_map(|line| line.trim_start().strip_prefix(start))
    };
    let target = after(".target").and_then(|rest| Target::parse(rest.split(',').next()?.trim()));
    let target = target.ok_or(Rejection::new(
        code::INVALID_IMAGE,
        "the image is no cubin, and no PTX with a target",
    ))?;
    if let Some(payload) = after(UNIT_LINE) {
        return Ok((
            target,
            parse_payload(payload.as_bytes(), code::INVALID_PTX)?.1,
        ));
    }
    let (_, rest) = text.split_once(SOURCE_BEGIN).ok_or(invalid(NO_SOURCE))?;
    let (commented, _) = rest
        .split_once(SOURCE_END)
        .ok_or(invalid("the PTX ends inside its source"))?;
    let lines = commented
        .lines()
        .skip(1)
        .map(|line| line.trim_start_matches("//"));
    let text = tools::from_bytes(lines.collect::<Vec<_>>().join("\n"));
    let source = Source {
        name: "the source of the PTX".into(),
        text,
        ..Source::default()
    };
    Ok((
        target,
        source
            .preprocess(&Options::for_arch(target.arch))
            .map_err(|log| invalid(&log))?
            .0,
    ))
}

/// As much of an image as is ever looked at, without its last zero: all of ours, and the start of NVIDIA's.
///
/// # Safety
/// `image` must be a whole cubin or fatbin, or a text that ends in a zero, and outlive the result.
pub(crate) unsafe fn read_image<'a>(image: *const u8) -> &'a [u8] {
    // SAFETY: every kind of image has a zero in it, and one with our ELF identity has the payload's text
    // after its header.
    unsafe {
        let text_at = |offset: usize| CStr::from_ptr(image.add(offset).cast());
        let last: usize = if text_at(0).to_bytes_with_nul() == ELF_IDENTITY {
            ELF_HEADER
        } else {
            0
        };
        std::slice::from_raw_parts(image, last + text_at(last).count_bytes())
    }
}

/// Builds the source in an image, if the image is one that a GPU of architecture `arch` could load.
pub(crate) fn build_image(image: &[u8], arch: u32) -> Result<Built, Rejection> {
    let is_cubin = image.starts_with(ELF_IDENTITY);
    let (target, unit) = if is_cubin {
        parse_payload(&image[ELF_HEADER..], code::INVALID_IMAGE)?
    } else if image.starts_with(ELF_MAGIC) || image.starts_with(FATBIN_MAGIC) {
        return Err(Rejection::new(code::INVALID_IMAGE, NO_SOURCE));
    } else {
        parse_ptx(&String::from_utf8_lossy(image))?
    };
    let same_family = target.arch / 10 == arch / 10;
    if target.arch > arch || (is_cubin && !same_family) || (target.exact && target.arch != arch) {
        let why = format!(
            "the image is for sm_{}, and the GPU is sm_{arch}",
            target.arch
        );
        return Err(Rejection::new(code::NO_BINARY_FOR_GPU, why));
    }
    build::build(&unit).map_err(|log| {
        Rejection::new(
            if is_cubin {
                code::INVALID_IMAGE
            } else {
                code::INVALID_PTX
            },
            log,
        )
    })
}
