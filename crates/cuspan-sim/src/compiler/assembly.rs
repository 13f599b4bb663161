//! What the host assembly of a program says about its kernels and variables.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct Symbol<'a> {
    pub(super) is_kernel: bool,
    pub(super) is_shared: bool,
    /// The compiler's own flag for whether a variable's constructor has run.
    pub(super) is_guard: bool,
    pub(super) is_constant: bool,
    /// Known for data only.
    pub(super) size: usize,
    is_defined: bool,
    is_exported: bool,
    /// The words in its code or data, among them every symbol that it refers to.
    words: BTreeSet<&'a str>,
    /// The symbol that its data points to.
    pub(super) target: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Assembly<'a> {
    pub(super) symbols: BTreeMap<&'a str, Symbol<'a>>,
    thread_locals: BTreeSet<&'a str>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c))
        .filter(|word| !word.is_empty())
}

impl<'a> Assembly<'a> {
    /// Reads the output of `g++ -O0 -S -fdata-sections`, for x86-64 or aarch64.
    pub(super) fn parse(text: &'a str) -> Self {
        let mut assembly = Self::default();
        let (mut current, mut in_shared) = ("", false);
        for line in text.lines() {
            if let Some(label) = line
                .strip_suffix(':')
                .filter(|label| !label.starts_with(['.', '\t']))
            {
                current = label;
                let symbol = assembly.symbol(label);
                symbol.is_defined = true;
                symbol.is_shared = in_shared;
                symbol.is_guard = label.starts_with("_ZGV") || label == "__tls_guard";
                continue;
            }
            let (head, rest) = line
                .trim()
                .split_once(char::is_whitespace)
                .unwrap_or((line.trim(), ""));
            let first = words(rest).next().unwrap_or("");
            match head {
                ".section" if first == "__patchable_function_entries" => {
                    assembly.symbol(current).is_kernel = true
                }
                ".section" | ".text" | ".data" | ".bss" => {
                    in_shared = first.starts_with(".tbss") || first.starts_with(".tdata");
                }
                ".globl" | ".global" | ".weak" => assembly.symbol(first).is_exported = true,
                ".protected" => assembly.symbol(first).is_constant = true,
                ".size" => {
                    assembly.symbol(first).size =
                        words(rest).nth(1).and_then(|n| n.parse().ok()).unwrap_or(0)
                }
                ".quad" | ".xword" => {
                    let symbol = assembly.symbol(current);
                    symbol.target.get_or_insert(first);
                    symbol.words.insert(first);
                }
                // Another name for a symbol. An exported function is called by one.
                ".set" => assembly.symbol(first).words.extend(words(rest).skip(1)),
                _ if head.starts_with('.') => {}
                _ => {
                    let before = rest
                        .split_once("@tlsgd")
                        .and_then(|(before, _)| words(before).last());
                    let after = rest
                        .split_once(":tlsdesc:")
                        .and_then(|(_, after)| words(after).next());
                    assembly.thread_locals.extend(before.or(after));
                    assembly.symbol(current).words.extend(words(rest));
                }
            }
        }
        assembly
    }

    fn symbol(&mut self, name: &'a str) -> &mut Symbol<'a> {
        self.symbols.entry(name).or_default()
    }

    /// Every symbol that `root` refers to, directly or not.
    pub(super) fn reachable(&self, root: &'a str) -> BTreeMap<&'a str, &Symbol<'a>> {
        let (mut found, mut open) = (BTreeMap::new(), vec![root]);
        while let Some(name) = open.pop() {
            if let Some(symbol) = self.symbols.get(name)
                && found.insert(name, symbol).is_none()
            {
                open.extend(&symbol.words);
            }
        }
        found
    }

    /// The `extern __shared__` arrays.
    pub(super) fn dynamic_arrays(&self) -> impl Iterator<Item = &'a str> {
        let defined = |name: &str| {
            self.symbols
                .get(name)
                .is_some_and(|symbol| symbol.is_defined)
        };
        self.thread_locals
            .iter()
            .copied()
            .filter(move |name| !defined(name))
    }

    /// The program's own `__device__` and `__constant__` variables that have a name outside it.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&'a str, &Symbol<'a>)> {
        let all = self.symbols.iter().map(|(name, symbol)| (*name, symbol));
        all.filter(|(name, symbol)| {
            symbol.is_exported && symbol.size > 0 && !symbol.is_shared && !name.contains("__cuspan")
        })
    }
}
