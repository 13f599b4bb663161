//! From a unit to a shared library, in two passes: one to find the kernels, and one to make them callable.

use super::assembly::Assembly;
use super::preprocess::name_holder;
use super::tools::{self, Logged, Workshop};
use super::{Built, Contents, KernelFacts, Unit, cache, headers};
use crate::driver::attributes::{SHARED_OPT_IN, SHARED_PER_BLOCK};
use crate::kernel::Allowed;

/// Keeps from the host's assembler any `asm` that was not rewritten as a statement.
const POISON: &str = "#pragma GCC poison asm __asm __asm__\n";

const NO_ASSERTIONS: &str = "#undef assert\n#define assert(...) ((void)0)\n";

const LANGUAGE: &str = "-fPIC -fno-builtin -fno-semantic-interposition -fno-extern-tls-init -fno-gnu-unique \
    -fno-threadsafe-statics -fno-exceptions -fno-rtti -fno-stack-protector -fsigned-char -Wno-attributes -Wno-psabi -Wno-narrowing";
const SURVEY: &str = "-O0 -S -o unit.s -fdata-sections -fno-section-anchors -fcallgraph-info -Werror=vla \
    -Wunused-variable";
/// The sanitizers put a call before every access, and `include/runtime.h` answers those calls. Where one
/// returns to gives a finding its line; `addr2line` 2.40 misnames files in DWARF 5. No access may move
/// out of its condition, since it could then race or read what nothing has written. Nor may a shared
/// variable that is never written count as a constant.
const LIBRARY: &str = "-O2 -w -gdwarf-4 -g1 -fno-optimize-sibling-calls \
    -fno-strict-aliasing -fwrapv -fno-delete-null-pointer-checks \
    -fno-isolate-erroneous-paths-dereference -fno-tree-loop-distribute-patterns \
    -fsanitize=thread,bounds,alignment,integer-divide-by-zero,return,unreachable \
    -fno-hoist-adjacent-loads -fno-tree-cselim -fno-tree-loop-im -fno-ipa-reference-addressable \
    --param tsan-distinguish-volatile=1 \
    --param tsan-instrument-func-entry-exit=0 -shared -nostdlib -Wl,-Bsymbolic,-z,defs,-z,relro -o unit.so -lm -lc -lgcc";

/// A GPU fuses multiplications with additions, and so does a host that can.
fn processor_flags() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("fma") {
        return "-mfma";
    }
    ""
}

pub(super) fn build(unit: &Unit) -> Logged<Built> {
    let prelude: String = headers::prelude(&unit.text);
    let recipe = (
        include_str!("build.rs"),
        include_str!("assembly.rs"),
        &prelude,
    );
    let key = cache::digest(&(unit, recipe, std::env::consts::ARCH, processor_flags()));
    if let Some(built) = cache::load(key) {
        return Ok(built);
    }
    let built = compile(unit, &prelude)?;
    cache::store(key, &built);
    Ok(built)
}

fn compile(unit: &Unit, prelude: &str) -> Logged<Built> {
    let workshop = Workshop::new()?;
    // Debug information names files as the program does, without this folder.
    let plain_names = format!(
        "-fdebug-prefix-map={}=.",
        workshop.path("").components().as_path().display()
    );
    let contraction: &str = if unit.fuses {
        "-ffp-contract=fast"
    } else {
        "-ffp-contract=off"
    };
    let assertions: &str = if unit.asserts { "" } else { NO_ASSERTIONS };
    let pass = |front: &str, back: &str, flags: &str| {
        workshop.write(
            "unit.cpp",
            &[prelude, assertions, front, POISON, &unit.text, back].concat(),
        )?;
        let flags = ["unit.cpp", LANGUAGE, processor_flags(), contraction, flags]
            .into_iter()
            .flat_map(str::split_whitespace);
        workshop.compile(unit.standard.max(17), flags.chain([plain_names.as_str()]))
    };
    let warnings = pass("", "", SURVEY)?.log;
    let text = String::from_utf8_lossy(&workshop.read("unit.s")?).into_owned();
    let assembly = Assembly::parse(&text);
    let contents = contents(unit, &assembly, warnings)?;
    pass(
        &tools::from_bytes(dynamic_shared(&assembly) + &undefined_names(&assembly, &contents)),
        &tools::from_bytes(table(&workshop, &contents)?),
        LIBRARY,
    )?;
    Ok(Built {
        contents,
        library: workshop.read("unit.so")?,
    })
}

fn contents(unit: &Unit, assembly: &Assembly<'_>, warnings: String) -> Logged<Contents> {
    let mut kernels = Vec::new();
    let mut waiting = Vec::new();
    for (symbol, _) in assembly
        .symbols
        .iter()
        .filter(|(_, symbol)| symbol.is_kernel)
    {
        let used = assembly.reachable(symbol);
        let static_shared = used
            .values()
            .filter(|used| used.is_shared && !used.is_guard)
            .map(|used| used.size)
            .sum();
        if static_shared > SHARED_PER_BLOCK {
            return Err(format!(
                "error: kernel {symbol} uses too much shared data ({static_shared} bytes)\n"
            ));
        }
        if used.contains_key("__cuspan_wait_for_grid") {
            waiting.push((*symbol).into());
        }
        kernels.push(KernelFacts {
            symbol: (*symbol).into(),
            static_shared,
            cooperates: used.contains_key("__cuspan_meet"),
            allowed: Allowed::by_source(|function| used.contains_key(function)),
        });
    }
    let lowered = |index| {
        let target = assembly
            .symbols
            .get(name_holder(index).as_str())
            .and_then(|holder| holder.target);
        target.map(String::from).ok_or(format!(
            "error: name expression {index} names no kernel or variable\n"
        ))
    };
    Ok(Contents {
        arch: unit.arch,
        kernels,
        variables: assembly
            .variables()
            .map(|(name, symbol)| (name.into(), symbol.size))
            .collect(),
        constant_bytes: assembly
            .variables()
            .filter(|(_, symbol)| symbol.is_constant)
            .map(|(_, symbol)| symbol.size)
            .sum(),
        lowered: (0..unit.names).map(lowered).collect::<Logged<_>>()?,
        waiting,
        warnings,
    })
}

/// Defines every `extern __shared__` array as the same block of memory.
fn dynamic_shared(assembly: &Assembly<'_>) -> String {
    let names = assembly.dynamic_arrays().chain(["__cuspan_dynamic"]);
    let labels: String = names
        .map(|name| format!(r".globl {name}\n.type {name},%tls_object\n{name}:\n"))
        .collect();
    format!(
        r#"asm(".pushsection .tbss,\"awT\",%nobits\n.balign 1024\n{labels}.zero {SHARED_OPT_IN}\n.popsection");
        extern thread_local char __cuspan_dynamic[];
        __CUSPAN_HOOK char* __cuspan_dynamic_shared() {{ return __cuspan_dynamic; }}
        "#
    )
}

/// Lets a name expression name a kernel that is only declared, as NVRTC does.
fn undefined_names(assembly: &Assembly<'_>, contents: &Contents) -> String {
    let mut directives = String::new();
    for symbol in &contents.lowered {
        if !assembly.symbols.contains_key(symbol.as_str()) {
            directives += &format!("asm(\".weak {symbol}\");\n");
        }
    }
    directives
}

/// The function that describes each kernel to the simulator.
fn table(workshop: &Workshop, contents: &Contents) -> Logged<String> {
    let graph = String::from_utf8_lossy(&workshop.read("unit.ci")?).into_owned();
    let mut table =
        "\n#line 1 \"cuspan-sim\"\n__CUSPAN_HOOK void __cuspan_kernels(__cuspan_kernel* __out) {\n"
            .to_owned();
    for (index, KernelFacts { symbol, .. }) in contents.kernels.iter().enumerate() {
        let pointer = match contents
            .lowered
            .iter()
            .position(|lowered| lowered == symbol)
        {
            Some(index) => Some(name_holder(index)),
            None if symbol.starts_with("_Z") => {
                let demangled = workshop.run("c++filt", [symbol])?.text;
                pointer_to_mangled(String::from_utf8_lossy(&demangled).trim())
            }
            None => pointer_to_plain(&graph, symbol),
        };
        let pointer = pointer.ok_or(format!(
            "error: the simulator needs a name expression for {symbol}\n"
        ))?;
        table += &format!("__cuspan_describe(__out + {index}, {pointer});\n");
    }
    Ok(table + "}\n")
}

/// An `extern "C"` kernel may be in a namespace, which only its label in the call graph shows.
fn pointer_to_plain(graph: &str, symbol: &str) -> Option<String> {
    let (_, node) = graph.split_once(&format!("title: \"{symbol}\" label: \""))?;
    let name = node.split_once('(')?.0.rsplit(' ').next()?;
    Some(format!("&::{}", name.replace("{anonymous}::", "")))
}

/// From `void ns::fill<float>(float*, int)` to an expression that picks that overload.
fn pointer_to_mangled(demangled: &str) -> Option<String> {
    let signature = demangled
        .strip_prefix("void ")
        .unwrap_or(demangled)
        .replace("(anonymous namespace)::", "");
    let mut depth = 0;
    let (open, _) = signature.char_indices().rev().find(|(_, c)| {
        depth += i32::from(*c == ')') - i32::from(*c == '(');
        depth == 0
    })?;
    let (name, parameters) = signature.split_at(open);
    Some(format!("static_cast<void (*){parameters}>(&::{name})"))
}
