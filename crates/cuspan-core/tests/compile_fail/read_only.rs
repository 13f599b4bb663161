use cuspan_core::{Buffer, PinnedBuffer, Result, Stream};

fn a_fill_through_a_shared_reference(stream: &Stream, buffer: &Buffer<u8>) -> Result<()> {
    stream.fill(&mut buffer.slice_mut(..)?, 1)
}

fn a_write_through_a_read_guard(pinned: &mut PinnedBuffer<u8>) -> Result<()> {
    pinned.read()?[0] = 1;
    Ok(())
}

fn main() {}
