//! Memory that a kernel gets whole, and that is ordered only by the ranges which are named.

use cuspan_core::{
    AsViewMut, ErrorKind, GrowableBuffer, LaunchConfig, PinnedBuffer, PinnedPool, Ranges, Result,
    Stream, Unordered, Unpassed,
};

use crate::fixture::{Gate, Rig, refused, waits_during};
use crate::harness::{Outcome, anywhere};

tests! {
    a_kernel_waits_only_for_work_on_the_ranges_that_it_names: anywhere(),
    later_work_waits_only_where_it_meets_those_ranges: anywhere(),
    a_replay_has_the_same_ranges_and_leaves_the_rest_to_the_host: anywhere(),
    unordered_memory_is_not_freed_or_reused_under_its_kernel: anywhere(),
    nor_is_it_by_another_stream_after_the_cache_has_had_it: anywhere(),
    nor_is_what_a_growable_buffer_gives_up_and_gets_again: anywhere(),
    an_unordered_temporary_is_not_reused_under_its_kernel: anywhere(),
    ranges_that_do_not_fit_are_refused: anywhere(),
}

/// Adds 1 to the first two elements.
fn bump(rig: &Rig, stream: &Stream, memory: Unordered<'_, u32>) -> Result<()> {
    // SAFETY: each test names or orders those two.
    unsafe { stream.launch(&rig.add, LaunchConfig::new(1, 2), (memory, 1u32, 2usize)) }
}

fn fill_one(
    stream: &Stream,
    memory: &mut impl AsViewMut<Element = u32>,
    at: usize,
    value: u32,
) -> Result<()> {
    stream.fill(&mut memory.as_view_mut().slice_mut(at..at + 1)?, value)
}

fn a_kernel_waits_only_for_work_on_the_ranges_that_it_names() -> Outcome {
    let rig = Rig::new()?;
    let (mut cache, written, read) = (
        rig.a.zeros::<u32>(8)?,
        Ranges::new([6..7, 0..2])?,
        Ranges::new([3..4, 5..6])?,
    );
    rig.a.sync()?;
    for (at, waits) in [(2, 0), (4, 0), (7, 0), (1, 1), (5, 1)] {
        let gate = Gate::close(&rig.b)?;
        fill_one(&rig.b, &mut cache, at, 10)?;
        // SAFETY: what `bump` touches is named.
        let memory = unsafe { cache.unordered() }
            .writing(&written)?
            .reading(&read)?;
        let found = waits_during(|| bump(&rig, &rig.a, memory))?;
        assert_eq!(found.len(), waits, "{at}: {found:?}");
        gate.open();
        rig.gpu.sync()?;
    }
    assert_eq!(rig.a.download(&cache)?, [5, 12, 10, 0, 10, 10, 0, 10]);
    Ok(())
}

fn later_work_waits_only_where_it_meets_those_ranges() -> Outcome {
    let rig = Rig::new()?;
    let mut cache = rig.a.zeros::<u32>(4)?;
    let gate = Gate::close(&rig.a)?;
    // SAFETY: `add` writes the two that are named beside it.
    unsafe {
        let args = (
            cache.unordered(),
            1u32,
            2usize,
            Unpassed(cache.slice(..2)?.shared_mut()),
        );
        rig.a.launch(&rig.add, LaunchConfig::new(1, 2), args)?;
    }
    fill_one(&rig.b, &mut cache, 2, 9)?;
    assert_eq!(rig.b.download(&cache.slice(2..)?)?, [9, 0]);
    gate.open();
    assert_eq!(rig.b.download(&cache)?, [1, 1, 9, 0]);
    Ok(())
}

fn a_replay_has_the_same_ranges_and_leaves_the_rest_to_the_host() -> Outcome {
    let rig = Rig::new()?;
    let (mut cache, written) = (
        PinnedBuffer::<u32>::zeros(rig.gpu, 6)?,
        Ranges::new([0..2, 4..5])?,
    );
    let (graph, ()) = rig.a.create_graph_builder().capture(|| {
        bump(
            &rig,
            &rig.a,
            // SAFETY: what `bump` touches is named.
            unsafe { cache.slice(1..)?.unordered() }.writing(&written)?,
        )?;
        Ok(())
    })?;
    let mut gap = cache.slice_mut(3..5)?;
    let mut guard = gap.write()?;
    rig.b.launch_graph(&graph)?;
    guard[0] = 7;
    drop(guard);
    let last = cache.slice(5..)?.read()?;
    refused(rig.b.launch_graph(&graph), ErrorKind::InUse, "host guard");
    drop(last);
    assert_eq!(*cache.read()?, [0, 1, 1, 7, 0, 0]);
    Ok(())
}

fn unordered_memory_is_not_freed_or_reused_under_its_kernel() -> Outcome {
    let rig = Rig::new()?;
    let pool = PinnedPool::new(rig.gpu, 4096);
    let (on_gpu, on_host) = (rig.a.zeros::<u32>(2)?, pool.zeros::<u32>(2)?);
    rig.a.sync()?;
    let gate = Gate::close_unseen(&rig.b)?;
    // SAFETY: their earlier work is complete, and they are dropped.
    unsafe { [on_gpu.unordered(), on_host.unordered()] }
        .into_iter()
        .try_for_each(|it| bump(&rig, &rig.b, it))?;
    let address = on_host.address();
    drop((on_gpu, on_host));
    // SAFETY: the copy writes it.
    let (next, mut reused) = (rig.a.upload(&[5u32, 5])?, unsafe {
        pool.uninit::<u32>(2, &rig.a)
    }?);
    assert_eq!(
        (
            reused.address(),
            waits_during(|| rig.a.copy(&mut reused, &next))?.len()
        ),
        (address, 1)
    );
    gate.open();
    rig.b.sync()?;
    assert_eq!(
        (rig.a.download(&next)?, reused.read()?.to_vec()),
        (vec![5, 5], vec![5, 5])
    );
    Ok(())
}

fn nor_is_it_by_another_stream_after_the_cache_has_had_it() -> Outcome {
    let rig = Rig::new()?;
    let first = rig.a.zeros::<u32>(2)?;
    rig.a.sync()?;
    let gate = Gate::close(&rig.a)?;
    // SAFETY: its earlier work is complete, and it is dropped.
    bump(&rig, &rig.a, unsafe { first.unordered() })?;
    drop(first);
    // SAFETY: the fill writes it.
    let mut second = unsafe { rig.a.uninit::<u32>(2) }?;
    assert_eq!(waits_during(|| rig.b.fill(&mut second, 5))?.len(), 1);
    gate.open();
    assert_eq!(rig.a.download(&second)?, [5, 5]);
    Ok(())
}

fn nor_is_what_a_growable_buffer_gives_up_and_gets_again() -> Outcome {
    let rig = Rig::new()?;
    let mut buffer = GrowableBuffer::<u32>::reserve(rig.gpu, 2)?;
    buffer.grow(2, &rig.a).and_then(|()| rig.a.sync())?;
    // SAFETY: its earlier work is complete, and shrinking waits for this.
    bump(&rig, &rig.a, unsafe { buffer.unordered() })?;
    buffer.shrink(1)?;
    buffer.grow(2, &rig.b)?;
    assert_eq!(rig.b.download(&buffer)?, [1, 0]);
    Ok(())
}

fn an_unordered_temporary_is_not_reused_under_its_kernel() -> Outcome {
    let rig = Rig::new()?;
    let mut out = rig.a.zeros::<u32>(2)?;
    let (graph, ()) = rig.a.create_graph_builder().capture(|| {
        let first = rig.a.zeros::<u32>(2)?;
        rig.b.wait(&rig.a)?;
        // SAFETY: the wait orders it after the fill, and it is dropped.
        bump(&rig, &rig.b, unsafe { first.unordered() })?;
        let address = first.address();
        drop(first);
        let second = rig.a.zeros::<u32>(2)?;
        assert_eq!(second.address(), address);
        rig.a.copy(&mut out, &second)?;
        Ok(())
    })?;
    rig.a.launch_graph(&graph)?;
    assert_eq!(rig.a.download(&out)?, [0, 0]);
    Ok(())
}

fn ranges_that_do_not_fit_are_refused() -> Outcome {
    let (rig, invalid) = (Rig::new()?, ErrorKind::InvalidInput);
    let (buffer, fitting, too_far) = (
        rig.a.zeros::<u32>(4)?,
        Ranges::new([0..4, 9..9])?,
        Ranges::new([0..1, 4..5])?,
    );
    refused(
        Ranges::<u32>::new([(0, 1), (3, 2)].map(|(start, end)| start..end)),
        invalid,
        "3..2",
    );
    refused(
        Ranges::<u32>::new([0..1, 0..usize::MAX / 4]),
        invalid,
        "no range",
    );
    // SAFETY: it is given to no work.
    let memory = unsafe { buffer.unordered() };
    refused(
        memory.reading(&too_far),
        invalid,
        "end at element 5, and it has 4",
    );
    refused(
        memory.writing(&fitting)?.writing(&fitting),
        invalid,
        "already",
    );
    Ok(())
}
