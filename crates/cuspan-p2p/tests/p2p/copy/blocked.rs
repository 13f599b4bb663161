//! A first copy needs set-up that waits for whole contexts, and must not wait for unrelated work.

use std::thread;
use std::time::{Duration, Instant};

use cuspan_core::ErrorKind;
use cuspan_p2p::{
    Piece, Reason, Route, Strided, Topology, copy_batch, copy_peer_async, copy_strided, prepare,
};

use crate::fixture::{Gate, first_gpus, refused, two_sides};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    first_copies_pass_streams_that_wait_for_this_thread: anywhere().alone(),
    first_copies_pass_long_kernels: anywhere().alone(),
    the_set_up_follows_without_another_call: sim("nvlink:2"),
    what_cannot_do_without_the_set_up_is_an_error_and_works_later: anywhere().alone(),
    a_streams_staged_copies_share_one_side_stream: sim("isolated:2"),
}

type Close = fn(&cuspan_core::Stream) -> Result<Gate, Box<dyn std::error::Error + Send + Sync>>;

fn copy_behind(close: Close) -> Outcome {
    let (near, far) = two_sides()?;
    let source = near.upload(&[1u32, 2, 3, 4])?;
    let pieces = [Piece::new(0, 3, 1), Piece::new(2, 1, 1)];
    let every_other = Strided::new(1, 2).source_row_pitch(2);
    // A driver runs one callback at a time, so the second context waits for the first one's gate.
    let gate_stream = near.context().create_stream()?;
    let gate = close(&gate_stream)?;
    let held = far.context().create_stream()?;
    held.wait(&gate_stream)?;

    for stream in [&near, &far] {
        let mut target = stream.zeros::<u32>(4)?;
        copy_batch(&mut [&mut target], &[&source], &pieces, stream)?;
        assert_eq!(stream.download(&target)?, [4, 0, 2, 0]);
        copy_strided(&mut target, &source, every_other, stream)?;
        assert_eq!(stream.download(&target)?, [1, 3, 2, 0]);
        copy_peer_async(&mut target, &source, stream)?;
        assert_eq!(stream.download(&target)?, [1, 2, 3, 4]);
    }
    gate.open();
    Ok(())
}

fn first_copies_pass_streams_that_wait_for_this_thread() -> Outcome {
    copy_behind(Gate::close)
}

fn first_copies_pass_long_kernels() -> Outcome {
    copy_behind(Gate::close_unseen)
}

fn the_set_up_follows_without_another_call() -> Outcome {
    let [near, far] = first_gpus()?;
    let source = near.upload(&[1u32])?;
    let mut target = far.zeros::<u32>(1)?;
    let reason =
        || Topology::query().map(|it| it.link(far.device(), near.device()).unwrap().reason);
    let gate = Gate::close(&near.context().create_stream()?)?;
    copy_peer_async(&mut target, &source, &far)?;
    assert_eq!(
        (far.download(&target)?, reason()?),
        (vec![1], Reason::Reported)
    );
    gate.open();

    let start = Instant::now();
    while reason()? != Reason::Verified {
        assert!(start.elapsed() < Duration::from_secs(20));
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

fn what_cannot_do_without_the_set_up_is_an_error_and_works_later() -> Outcome {
    let (near, far) = two_sides()?;
    let source = near.upload(&[7u32; 2000])?;
    let mut local = near.zeros::<u32>(2000)?;
    let mut remote = far.zeros::<u32>(2000)?;
    // As single copies, these would fill the queue of the stream that is blocked.
    let pieces: Vec<Piece> = (0..1000)
        .map(|nth| Piece::new(2 * nth, 2 * nth, 1))
        .collect();

    let gate = Gate::close(&near)?;
    let batch = copy_batch(&mut [&mut local], &[&source], &pieces, &near);
    refused(batch, ErrorKind::Timeout, "as `prepare` does");
    let forced = copy_peer_async(&mut remote, &source, Route::Direct.on(&far));
    refused(forced, ErrorKind::Timeout, "open the link");
    gate.open();

    prepare([&near, &far])?;
    let gate = Gate::close(&near)?;
    copy_batch(&mut [&mut local], &[&source], &pieces, &near)?;
    copy_peer_async(&mut remote, &local, Route::Direct.on(&far))?;
    gate.open();
    assert_eq!(far.download(&remote)?, [7, 0].repeat(1000));
    Ok(())
}

/// Many busy streams would share a hardware queue with one that is blocked.
fn a_streams_staged_copies_share_one_side_stream() -> Outcome {
    let [near, far] = first_gpus()?;
    let source = near.upload(&[1u32])?;
    let mut target = far.zeros::<u32>(1)?;
    let created = || cuspan_sim::call_count("cuStreamCreateWithPriority");
    let before = created();
    for _ in 0..24 {
        copy_peer_async(&mut target, &source, &far)?;
    }
    assert_eq!(created() - before, 1);
    Ok(())
}
