//! Names in errors, and saying why work waits.

use cuspan_core::{ErrorKind, PinnedBuffer};

use crate::fixture::{Rig, assert_fails, refused, waits_during};
use crate::harness::{Outcome, anywhere};

tests! {
    a_wait_is_traced_with_its_buffer_its_range_and_both_streams: anywhere(),
    a_wait_says_whether_it_covers_later_work: anywhere(),
    a_guard_that_waits_is_traced: anywhere(),
    errors_use_the_names_of_streams_and_buffers: anywhere(),
    a_new_buffer_has_no_name_whatever_memory_it_gets: anywhere(),
}

fn named_rig() -> cuspan_core::Result<Rig> {
    Rig::new().inspect(|rig| {
        rig.a.set_name("prefill");
        rig.b.set_name("decode");
    })
}

fn a_wait_is_traced_with_its_buffer_its_range_and_both_streams() -> Outcome {
    let rig = named_rig()?;
    let mut cache = rig.a.zeros::<u32>(16)?;
    cache.set_name("kv");
    rig.a.sync()?;
    let unrelated = waits_during(|| {
        rig.add(&rig.b, &mut cache.slice_mut(12..)?, 1)?;
        rig.add(&rig.a, &mut cache.slice_mut(..8)?, 1)
    })?;
    assert_eq!(unrelated, [""; 0]);
    assert_eq!(
        waits_during(|| rig.b.download(&cache.slice(6..)?).map(drop))?,
        [
            "stream=decode access=Read buffer=kv range=24..32 waits_for=prefill pending=Write queued_since=false"
        ]
    );
    Ok(())
}

fn a_wait_says_whether_it_covers_later_work() -> Outcome {
    let rig = Rig::new()?;
    let (mut first, _second) = (rig.a.zeros::<u32>(1)?, rig.a.zeros::<u32>(1)?);
    let waits = waits_during(|| rig.add(&rig.b, &mut first, 1))?;
    let [wait] = &waits[..] else {
        panic!("{waits:?}")
    };
    let (waiter, buffer) = (rig.b.as_raw(), first.address());
    assert!(
        wait.starts_with(&format!("stream=stream {waiter:p} of GPU 0")),
        "{wait}"
    );
    assert!(
        wait.contains(&format!("at {buffer:#x}")) && wait.ends_with("queued_since=true"),
        "{wait}"
    );
    Ok(())
}

fn a_guard_that_waits_is_traced() -> Outcome {
    let rig = named_rig()?;
    let mut logits = PinnedBuffer::<u8>::zeros(rig.gpu, 3)?;
    logits.set_name("logits");
    rig.b.copy(&mut logits, &rig.b.zeros(3)?)?;
    let waits = waits_during(|| logits.read().map(drop))?;
    let expected =
        "stream=the host access=Read buffer=logits range=0..3 waits_for=decode pending=Write";
    assert!(
        waits.len() == 1 && waits[0].starts_with(expected),
        "{waits:?}"
    );
    Ok(())
}

fn errors_use_the_names_of_streams_and_buffers() -> Outcome {
    let rig = named_rig()?;
    let (mut pinned, weights) = (
        PinnedBuffer::<u8>::zeros(rig.gpu, 4)?,
        rig.a.zeros::<u8>(4)?,
    );
    pinned.set_name("logits");
    weights.set_name("weights");
    assert_eq!(
        (rig.a.clone().name().as_deref(), weights.name().as_deref()),
        (Some("prefill"), Some("weights"))
    );
    refused(
        weights.slice(..5),
        ErrorKind::InvalidInput,
        r#"buffer "weights""#,
    );
    refused(
        rig.a.copy(&mut [0; 3], &weights),
        ErrorKind::InvalidInput,
        r#"buffer "weights""#,
    );
    refused(
        rig.a.zeros::<u8>(1 << 50),
        ErrorKind::OutOfMemory,
        r#"stream "prefill""#,
    );

    let (graph, ()) = rig.a.create_graph_builder().capture(|| {
        rig.a.copy(&mut pinned, &weights)?;
        Ok(())
    })?;
    let _guard = pinned.read()?;
    assert_fails(
        rig.b.launch_graph(&graph),
        ErrorKind::InUse,
        &[r#"buffer "logits""#, r#"stream "decode""#],
    );
    Ok(())
}

fn a_new_buffer_has_no_name_whatever_memory_it_gets() -> Outcome {
    let rig = Rig::new()?;
    rig.a.zeros::<u8>(4)?.set_name("dropped");
    assert_eq!((rig.a.zeros::<u8>(4)?.name(), rig.a.name()), (None, None));
    Ok(())
}
