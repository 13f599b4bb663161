//! Borrowing another library's memory.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use cuspan_core::interop::sys::driver::CUstream;
use cuspan_core::interop::{self, Loan};
use cuspan_core::{Device, ErrorKind, GrowableBuffer, PinnedBuffer, Result, Stream, ViewMut};

use crate::fixture::raw::call;
use crate::fixture::{Gate, RawStream, Rig, event_calls, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    the_owner_and_our_streams_wait_for_each_other_and_the_host_for_neither: anywhere(),
    the_owner_waits_after_an_error_or_a_panic_too: anywhere(),
    a_graph_cannot_outlive_the_loan: anywhere(),
    wrong_addresses_are_refused: anywhere(),
    plain_and_default_pool_memory_follows_peer_access: anywhere(),
    a_loan_on_the_owners_own_stream_takes_no_event: sim("nvlink:1"),
    whichever_call_fails_the_owner_sees_our_work: sim("nvlink:1"),
}

pub const LEN: usize = 4;

/// A plain allocation that cuspan knows nothing of. Its context must be current.
pub struct Theirs(pub u64);

impl Theirs {
    pub fn new() -> Self {
        let mut address = 0;
        // SAFETY: `address` is a valid place.
        unsafe { call!(cuMemAlloc_v3020(&mut address, 4 * LEN)) };
        Self(address)
    }

    pub fn fill(&self, value: u32, stream: CUstream) {
        // SAFETY: it has that many words.
        unsafe { call!(cuMemsetD32Async_v3020(self.0, value, LEN, stream)) };
    }

    pub fn read(&self, stream: CUstream) -> [u32; LEN] {
        let mut words = [0; LEN];
        // SAFETY: both have that many bytes.
        unsafe {
            call!(cuMemcpyDtoHAsync_v3020(
                words.as_mut_ptr().cast(),
                self.0,
                4 * LEN,
                stream
            ));
            call!(cuStreamSynchronize_v2000(stream));
        }
        words
    }

    pub fn view<'a>(&self, loan: &'a Loan) -> Result<ViewMut<'a, u32>> {
        // SAFETY: it has that many words, which the tests use only on the owner's stream.
        unsafe { loan.view_mut(self.0, LEN) }
    }
}

impl Drop for Theirs {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { call!(cuMemFree_v3020(self.0)) };
    }
}

pub fn prepare() -> Result<(Rig, RawStream, Theirs)> {
    let rig = Rig::new()?;
    rig.gpu.set_current(None)?;
    let owner = RawStream::new(rig.a.context())?;
    Ok((rig, owner, Theirs::new()))
}

fn borrow<R>(stream: &Stream, owner: CUstream, work: impl FnOnce(&Loan) -> Result<R>) -> Result<R> {
    // SAFETY: the tests keep their streams.
    unsafe { stream.borrow_from(owner, work) }
}

fn the_owner_and_our_streams_wait_for_each_other_and_the_host_for_neither() -> Outcome {
    let (rig, created, theirs) = prepare()?;
    for (owner, start) in [
        created.handle,
        ptr::null_mut(),
        ptr::without_provenance_mut(2),
    ]
    .into_iter()
    .zip(1..)
    {
        theirs.fill(start, owner);
        let gate = Gate::close(&rig.b)?;
        borrow(&rig.a, owner, |loan| {
            let mut view = theirs.view(loan)?;
            rig.add(&rig.b, &mut view, 10)?;
            rig.add(loan.stream(), &mut view.slice_mut(..1)?, 100)
        })?;
        gate.open();
        assert_eq!(
            theirs.read(owner),
            [110, 10, 10, 10].map(|added| start + added)
        );
    }
    Ok(())
}

fn the_owner_waits_after_an_error_or_a_panic_too() -> Outcome {
    let (rig, owner, theirs) = prepare()?;
    for (panics, value) in [(false, 5), (true, 6)] {
        let ended = catch_unwind(AssertUnwindSafe(|| {
            borrow::<()>(&rig.a, owner.handle, |loan| {
                rig.b.fill(&mut theirs.view(loan)?, value)?;
                assert!(!panics, "on purpose");
                Err(interop::error(ErrorKind::Io, "on purpose"))
            })
        }));
        assert_eq!(
            ended.ok().map(|it| it.unwrap_err().kind()),
            (!panics).then_some(ErrorKind::Io)
        );
        assert_eq!(theirs.read(owner.handle), [value; LEN]);
    }
    Ok(())
}

fn a_graph_cannot_outlive_the_loan() -> Outcome {
    let (rig, owner, theirs) = prepare()?;
    theirs.fill(1, owner.handle);
    let graph = borrow(&rig.a, owner.handle, |loan| {
        let mut view = theirs.view(loan)?;
        let (graph, ()) = rig.b.create_graph_builder().capture(|| {
            rig.add(&rig.b, &mut view, 2)?;
            refused(theirs.view(loan), ErrorKind::Capture, "borrow memory");
            refused(
                borrow(&rig.b, owner.handle, |_| Ok(())),
                ErrorKind::Capture,
                "borrow memory",
            );
            Ok(())
        })?;
        (0..3)
            .try_for_each(|_| rig.b.launch_graph(&graph))
            .map(|()| graph)
    })?;
    refused(
        rig.b.launch_graph(&graph),
        ErrorKind::InUse,
        "outside its loan",
    );
    assert_eq!(theirs.read(owner.handle), [7; LEN]);
    let parent = rig
        .a
        .create_graph_builder()
        .capture(|| rig.a.add_child_graph(&graph));
    refused(
        parent.and_then(|(parent, ())| rig.a.launch_graph(&parent)),
        ErrorKind::InUse,
        "outside its loan",
    );
    Ok(())
}

fn wrong_addresses_are_refused() -> Outcome {
    let (rig, owner, theirs) = prepare()?;
    let (host, pinned) = (vec![0u32; LEN], PinnedBuffer::<u32>::zeros(rig.gpu, LEN)?);
    Ok(borrow(&rig.a, owner.handle, |loan| {
        // SAFETY: none of these is used.
        let view = |address, len| unsafe { loan.view::<u32>(address, len) };
        for (address, len, words) in [
            (0, 1, "null"),
            (theirs.0 + 2, 1, "misaligned"),
            (u64::MAX - 3, 2, "too high"),
            (host.as_ptr() as u64, 1, "not memory of GPU 0"),
            (pinned.address(), 1, "not memory of GPU 0"),
            (theirs.0 + 4, 1 << 30, "the allocation ends after"),
        ] {
            refused(view(address, len), ErrorKind::InvalidInput, words);
        }
        assert!(rig.a.download(&view(0, 0)?)?.is_empty());
        Ok(())
    })?)
}

fn plain_and_default_pool_memory_follows_peer_access() -> Outcome {
    let (rig, owner, plain) = prepare()?;
    let (ours, mut mapped, mut pooled) = (
        rig.a.zeros::<u32>(LEN)?,
        GrowableBuffer::<u32>::reserve(Device::new(0)?, LEN)?,
        0,
    );
    mapped.grow(LEN, &rig.a)?;
    // SAFETY: `pooled` is a valid place.
    unsafe { call!(cuMemAllocAsync_v11020(&mut pooled, 4 * LEN, owner.handle)) };
    let follows = borrow(&rig.a, owner.handle, |loan| {
        let follows = |address| {
            // SAFETY: each has that many words, and none is used.
            Ok(interop::follows_peer_access(&unsafe {
                loan.view::<u32>(address, LEN)
            }?))
        };
        [plain.0, pooled, ours.address(), mapped.address()]
            .into_iter()
            .map(follows)
            .collect::<Result<Vec<bool>>>()
    })?;
    // SAFETY: it is not used again.
    unsafe { call!(cuMemFreeAsync_v11020(pooled, owner.handle)) };
    assert_eq!(follows, [true, true, true, false]);
    Ok(())
}

fn a_loan_on_the_owners_own_stream_takes_no_event() -> Outcome {
    let ((rig, _, theirs), before) = (prepare()?, event_calls());
    borrow(&rig.a, rig.a.as_raw(), |loan| {
        rig.a.fill(&mut theirs.view(loan)?, 8)
    })?;
    assert_eq!(
        (event_calls(), theirs.read(rig.a.as_raw())),
        (before, [8; LEN])
    );
    Ok(())
}

fn whichever_call_fails_the_owner_sees_our_work() -> Outcome {
    let (rig, owner, theirs) = prepare()?;
    for call in 1..16 {
        let ended = borrow(&rig.a, owner.handle, |loan| {
            rig.b
                .fill(&mut theirs.view(loan)?, call)
                .inspect(|()| cuspan_sim::fail_call(call.into()))
        });
        cuspan_sim::fail_call(0);
        assert_eq!(
            (ended.ok(), theirs.read(owner.handle)),
            (Some(()), [call; LEN])
        );
    }
    Ok(())
}
