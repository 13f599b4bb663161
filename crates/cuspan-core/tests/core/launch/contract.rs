//! The simulator holds a kernel to what its launch has named.

use cuspan_core::interop::Scope;
use cuspan_core::{
    Buffer, Device, GrowableBuffer, KernelArgs, LaunchConfig, Module, Program, Ranges, Result,
    Stream, Unpassed,
};
use cuspan_sim::FindingKind::{self, BrokenContract, OutOfBounds, Race};

use crate::harness::{Outcome, sim};

tests! {
    a_write_to_what_was_named_as_read_is_found_with_its_argument_and_line: sim("nvlink:1"),
    memory_that_was_not_named_is_found: sim("nvlink:1"),
    an_overrun_of_a_view_is_found_at_either_end: sim("nvlink:1"),
    an_overrun_of_a_temporary_or_a_pooled_block_is_found: sim("nvlink:1"),
    an_overrun_of_a_whole_buffer_names_its_argument: sim("nvlink:1").faults(),
    ranges_bind_only_an_argument_that_is_fully_named: sim("nvlink:1"),
    a_changed_launch_has_a_new_contract_and_a_whole_growable_buffer_may_grow: sim("nvlink:1"),
    a_scope_lends_its_memory_to_launches_and_binds_foreign_ones: sim("nvlink:1"),
    a_race_names_its_streams_and_its_buffer: sim("nvlink:1"),
}

struct Bench {
    stream: Stream,
    module: Module,
}

impl Bench {
    fn new() -> Result<Self> {
        let gpu = Device::new(0)?;
        Ok(Self {
            stream: gpu.create_stream()?,
            module: Program::new(include_str!("contract.cu"))
                .name("contract.cu")
                .build(gpu)?,
        })
    }

    fn launch(&self, kernel: &str, args: impl KernelArgs) -> Result<()> {
        // SAFETY: the simulator stops any access outside an allocation.
        unsafe {
            self.stream
                .launch(&self.module.kernel(kernel)?, LaunchConfig::new(1, 1), args)
        }
    }

    fn named(&self, name: &str) -> Result<Buffer<i32>> {
        self.stream.zeros(8).inspect(|buffer| buffer.set_name(name))
    }

    #[track_caller]
    fn finds(&self, kind: FindingKind, words: &[&str]) {
        let _ = self.stream.sync();
        let findings = cuspan_sim::take_findings();
        let fits = |text: String| words.iter().all(|word| text.contains(word));
        assert!(
            findings.len() == 1 && findings[0].kind() == kind && fits(findings[0].to_string()),
            "{findings:#?}"
        );
    }

    #[track_caller]
    fn is_clean(&self) {
        assert_eq!(
            (self.stream.sync().is_ok(), cuspan_sim::take_findings()),
            (true, vec![])
        );
    }
}

fn a_write_to_what_was_named_as_read_is_found_with_its_argument_and_line() -> Outcome {
    let bench = Bench::new()?;
    let mut x = bench.named("x")?;
    for (kernel, line) in [("bump", "contract.cu(5)"), ("wipe", "contract.cu(6)")] {
        bench.launch(kernel, (&x,))?;
        bench.finds(
            BrokenContract,
            &[kernel, "argument 1", "named as read", line],
        );
    }
    bench.launch("poke", (&x, 2))?;
    bench.finds(
        BrokenContract,
        &[
            "kernel \"poke\"",
            "writes bytes 8..12 of argument 1 (buffer \"x\")",
            "contract.cu(3)",
        ],
    );
    assert_eq!(bench.stream.download(&x)?[2], 1);
    bench.launch("poke", (x.address(), 2, Unpassed(&mut x)))?;
    bench.launch("tally", ())?;
    bench.launch("watch", (&mut bench.named("out")?, &x))?;
    bench.is_clean();
    Ok(())
}

fn memory_that_was_not_named_is_found() -> Outcome {
    let bench = Bench::new()?;
    let (mut out, table) = (bench.named("out")?, bench.named("table")?);
    bench.stream.fill(&mut out, 0)?;
    bench.launch("peek", (&mut out, table.address(), 1, Unpassed(&table)))?;
    bench.is_clean();
    bench.launch("peek", (&mut out, table.address(), 1))?;
    bench.finds(
        BrokenContract,
        &[
            "reads bytes 4..8",
            "buffer \"table\"",
            "does not name",
            "contract.cu(4)",
        ],
    );
    Ok(())
}

fn an_overrun_of_a_view_is_found_at_either_end() -> Outcome {
    let bench = Bench::new()?;
    let (mut x, mut out) = (bench.named("x")?, bench.named("out")?);
    bench.launch("poke", (x.slice_mut(2..6)?, 3))?;
    bench.is_clean();
    bench.launch("poke", (x.slice_mut(2..6)?, 4))?;
    bench.finds(
        BrokenContract,
        &[
            "writes bytes 16..20 of argument 1",
            "has 16 bytes",
            "overrun",
        ],
    );
    bench.launch("peek", (&mut out, x.slice(2..6)?, -1))?;
    bench.finds(
        BrokenContract,
        &["reads bytes -4..0 of argument 2", "overrun"],
    );
    Ok(())
}

fn an_overrun_of_a_temporary_or_a_pooled_block_is_found() -> Outcome {
    let bench = Bench::new()?;
    let mut pinned = bench.stream.device().pinned_pool().zeros::<i32>(5)?;
    bench.launch("poke", (&mut pinned, 5))?;
    bench.finds(
        BrokenContract,
        &[
            "bytes 20..24 of argument 1",
            "has 20 bytes",
            "contract.cu(3)",
        ],
    );

    let (graph, ()) = bench.stream.create_graph_builder().capture(|| {
        let (mut first, mut second) =
            (bench.stream.zeros::<i32>(5)?, bench.stream.zeros::<i32>(5)?);
        bench.launch("peek", (&mut second, &first, 5))?;
        bench.launch("poke", (&mut first, 4))?;
        drop((first, second));
        Ok(())
    })?;
    bench.stream.launch_graph(&graph)?;
    bench.finds(
        BrokenContract,
        &[
            "kernel \"peek\"",
            "bytes 20..24 of argument 2",
            "contract.cu(4)",
        ],
    );
    Ok(())
}

fn an_overrun_of_a_whole_buffer_names_its_argument() -> Outcome {
    let bench = Bench::new()?;
    let (x, mut out) = (bench.named("x")?, bench.named("out")?);
    bench.launch("peek", (&mut out, &x, 8))?;
    bench.finds(
        OutOfBounds,
        &["an overrun of argument 2 (buffer \"x\")", "contract.cu(4)"],
    );
    Ok(())
}

fn ranges_bind_only_an_argument_that_is_fully_named() -> Outcome {
    let bench = Bench::new()?;
    let (x, read, written) = (
        bench.named("x")?,
        Ranges::new([0..1, 6..7])?,
        Ranges::new([4..5, 1..2])?,
    );
    let mut out = bench.named("out")?;
    let part = x.slice(1..)?;
    // SAFETY: all the work is on one stream.
    let ranged = unsafe { part.unordered() }
        .reading(&read)?
        .writing(&written)?;
    bench.launch("poke", (ranged, 3))?;
    [1, 4]
        .into_iter()
        .try_for_each(|at| bench.launch("poke", (ranged.fully_named(), at)))?;
    [0, 1, 6]
        .into_iter()
        .try_for_each(|at| bench.launch("peek", (&mut out, ranged.fully_named(), at)))?;
    bench.is_clean();
    bench.launch("poke", (ranged.fully_named(), 6))?;
    bench.finds(
        BrokenContract,
        &[
            "bytes 24..28 of argument 1",
            "outside the ranges that are named as written",
        ],
    );
    bench.launch("peek", (&mut out, ranged.fully_named(), 5))?;
    bench.finds(
        BrokenContract,
        &["reads bytes 20..24 of argument 2", "outside the ranges"],
    );
    Ok(())
}

fn a_changed_launch_has_a_new_contract_and_a_whole_growable_buffer_may_grow() -> Outcome {
    let bench = Bench::new()?;
    let (x, mut cache) = (
        bench.named("x")?,
        GrowableBuffer::<i32>::reserve(bench.stream.device(), 64)?,
    );
    cache.grow(4, &bench.stream)?;
    bench.launch("poke", (&mut cache, 4))?;
    bench.finds(BrokenContract, &["has 16 bytes"]);

    let (mut graph, node) = bench.stream.create_graph_builder().capture(|| {
        let node = bench
            .stream
            .node_of(|| bench.launch("poke", (&mut cache, 9)))?;
        Ok(node)
    })?;
    cache.grow(10, &bench.stream)?;
    bench.stream.launch_graph(&graph)?;
    bench.is_clean();
    // SAFETY: as for the launches here.
    unsafe {
        graph
            .set_arguments(node, 0, (&x, 0))
            .and(graph.set_config(node, LaunchConfig::new(2, 1)))?
    };
    bench.stream.launch_graph(&graph)?;
    bench.finds(
        BrokenContract,
        &["argument 1 (buffer \"x\")", "named as read"],
    );
    Ok(())
}

fn a_scope_lends_its_memory_to_launches_and_binds_foreign_ones() -> Outcome {
    let bench = Bench::new()?;
    let (mut x, y, other) = (bench.named("x")?, bench.named("y")?, bench.named("other")?);
    let (bump, launch) = (
        bench
            .module
            .kernel("bump")?
            .as_raw(bench.stream.context())?,
        cuspan_core::interop::driver()?.cuLaunchKernel_v4000()?,
    );
    let mut scope = Scope::new(&bench.stream);
    let (written, read) = (scope.write(&mut x), scope.read(&y));
    scope.run(|raw| {
        for mut address in [written, other.address(), read] {
            // SAFETY: `bump` takes an address.
            unsafe {
                launch(
                    bump,
                    1,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    raw,
                    &mut (&raw mut address).cast(),
                    std::ptr::null_mut(),
                )
            };
        }
        bench.launch("poke", (written, 7))
    })??;
    bench.finds(
        BrokenContract,
        &[
            "kernel \"bump\"",
            "buffer \"y\" of its scope",
            "named as read",
        ],
    );
    Ok(())
}

fn a_race_names_its_streams_and_its_buffer() -> Outcome {
    let bench = Bench::new()?;
    let (mut x, other) = (
        bench.named("cache")?,
        bench.stream.device().create_stream()?,
    );
    bench.stream.set_name("decode");
    other.set_name("swap");
    bench.stream.sync()?;
    other.fill(&mut x, 3)?;
    // SAFETY: the race is only simulated.
    bench.launch("poke", (unsafe { x.unordered() }, 0))?;
    other.sync()?;
    bench.finds(
        Race,
        &[
            "stream \"decode\" of GPU 0",
            "stream \"swap\" of GPU 0",
            "(buffer \"cache\")",
        ],
    );
    Ok(())
}
