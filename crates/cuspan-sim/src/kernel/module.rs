//! A loaded module and its kernels.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::Mutex;

use super::Allowed;
use super::library::{Entry, Library};
use crate::checker::Stamp;
use crate::compiler::{Built, KernelFacts};
use crate::driver::Handle;

pub(crate) struct Kernel {
    pub(crate) symbol: String,
    /// How findings name it.
    pub(crate) label: &'static str,
    /// Where each is in the block of arguments.
    pub(crate) parameters: Vec<Range<usize>>,
    pub(crate) static_shared: usize,
    pub(super) cooperates: bool,
    pub(super) allowed: Allowed,
    pub(super) entry: Entry,
}

pub(crate) struct Module {
    pub(crate) context: Handle,
    pub(crate) gpu: usize,
    pub(crate) arch: u32,
    pub(crate) kernels: Vec<Kernel>,
    /// The symbol and the addresses of each.
    pub(crate) variables: Vec<(String, Range<usize>)>,
    pub(crate) constant_bytes: usize,
    pub(super) library: Library,
    pub(super) unloaded: OnceCell<Stamp>,
}

/// A label outlives its module in the checker's records, so each distinct one is kept for good.
fn label(symbol: &str) -> &'static str {
    static LABELS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let (text, mut labels) = (format!("kernel {symbol:?}"), LABELS.lock());
    let label = labels
        .get(text.as_str())
        .copied()
        .unwrap_or_else(|| text.leak());
    labels.insert(label);
    label
}

impl Kernel {
    fn new(facts: KernelFacts, entry: Entry) -> Self {
        let KernelFacts {
            symbol,
            static_shared,
            cooperates,
            allowed,
        } = facts;
        // SAFETY: the library has a layout for each parameter.
        let layouts = unsafe { std::slice::from_raw_parts(entry.layouts, entry.parameters) };
        let mut end = 0usize;
        let place = |&[size, alignment, _]: &[usize; 3]| {
            end = end.next_multiple_of(alignment) + size;
            end - size..end
        };
        let parameters = layouts.iter().map(place).collect();
        Self {
            label: label(&symbol),
            allowed: allowed.and_by_variable(&symbol),
            symbol,
            parameters,
            static_shared,
            cooperates,
            entry,
        }
    }
}

impl Module {
    pub(crate) fn load(built: Built, context: Handle, gpu: usize) -> Result<Self, String> {
        let (library, contents) = (Library::load(&built.library)?, built.contents);
        // SAFETY: the contents were made with the library.
        let entries = unsafe { library.entries(contents.kernels.len()) }?;
        let place = |(symbol, len): (String, usize)| {
            library.address(&symbol).map(|at| (symbol, at..at + len))
        };
        Ok(Self {
            context,
            gpu,
            arch: contents.arch,
            kernels: contents
                .kernels
                .into_iter()
                .zip(entries)
                .map(|(facts, entry)| Kernel::new(facts, entry))
                .collect(),
            variables: contents
                .variables
                .into_iter()
                .map(place)
                .collect::<Result<_, _>>()?,
            constant_bytes: contents.constant_bytes,
            library,
            unloaded: OnceCell::new(),
        })
    }

    /// Launches that are queued after this are findings.
    pub(crate) fn unload(&self, unload: Stamp) {
        self.unloaded.get_or_init(|| unload);
    }
}
