//! Copies that need only one buffer, and splitting one.

use cuspan_core::{Device, ErrorKind};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere};

tests! {
    a_duplicate_has_the_elements_and_is_independent: anywhere(),
    a_copy_within_a_buffer_does_what_a_slices_does: anywhere(),
    a_buffer_splits_into_lengths_that_add_up: anywhere(),
}

fn a_duplicate_has_the_elements_and_is_independent() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut original = stream.upload(&[1u16, 2, 3])?;
    let duplicate = stream.duplicate(&original.slice(1..)?)?;
    stream.fill(&mut original, 9)?;
    assert_eq!(stream.download(&duplicate)?, [2, 3]);
    assert_eq!(stream.download_element(&duplicate, 1)?, 3);
    assert!(stream.duplicate(&original.slice(..0)?)?.is_empty());
    for index in [2, usize::MAX] {
        refused(
            stream.download_element(&duplicate, index),
            ErrorKind::InvalidInput,
            "within 2 elements",
        );
    }
    Ok(())
}

fn a_copy_within_a_buffer_does_what_a_slices_does() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut model: Vec<u32> = (0..100_000).collect();
    let mut buffer = stream.upload(&model)?;
    for (source, target) in [
        (0..10, 10),
        (0..90_000, 1),
        (7..99_000, 0),
        (5..5, 100_000),
        (3..9, 3),
    ] {
        model.copy_within(source.clone(), target);
        stream.copy_within(&mut buffer, source, target)?;
        assert!(stream.download(&buffer)? == model);
    }
    for target in [99_991, usize::MAX] {
        refused(
            stream.copy_within(&mut buffer, ..10, target),
            ErrorKind::InvalidInput,
            "does not lie within",
        );
    }
    Ok(())
}

fn a_buffer_splits_into_lengths_that_add_up() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut buffer = stream.zeros::<i32>(6)?;
    let [mut first, empty, mut last] = buffer.split_mut([2, 0, 4])?;
    stream.fill(&mut first, 1)?;
    stream.fill(&mut last, 2)?;
    assert!(empty.is_empty());
    let [head, _] = buffer.split([3, 3])?;
    assert_eq!(stream.download(&head)?, [1, 1, 2]);
    for lengths in [[2, 3], [usize::MAX, 7]] {
        refused(
            buffer.split(lengths),
            ErrorKind::InvalidInput,
            "cannot split 6 elements",
        );
    }
    Ok(())
}
