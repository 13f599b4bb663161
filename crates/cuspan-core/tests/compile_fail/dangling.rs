use cuspan_core::interop::Scope;
use cuspan_core::{ArgList, Buffer, PinnedBuffer, Result, Stream};

fn a_view_of_a_dropped_buffer(stream: &Stream, buffer: Buffer<u8>) -> Result<Vec<u8>> {
    let view = buffer.slice(1..)?;
    drop(buffer);
    stream.download(&view)
}

fn a_slice_of_a_dropped_guard(pinned: &PinnedBuffer<u8>) -> Result<u8> {
    let guard = pinned.read()?;
    let bytes: &[u8] = &guard;
    drop(guard);
    Ok(bytes[0])
}

fn a_list_with_a_dropped_buffer(buffer: Buffer<u8>) {
    let mut list = ArgList::new();
    list.push(&buffer);
    drop(buffer);
    list.push(1u8);
}

fn a_scope_with_a_dropped_buffer(stream: &Stream, buffer: Buffer<u8>) -> Result<()> {
    let mut scope = Scope::new(stream);
    scope.read(&buffer);
    drop(buffer);
    scope.run(drop)
}

fn main() {}
