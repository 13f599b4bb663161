use cuspan_core::{Buffer, Kernel, LaunchConfig, PinnedBuffer, Result, Stream};

fn a_copy_onto_its_own_source(stream: &Stream, mut buffer: Buffer<u8>) -> Result<()> {
    stream.copy(&mut buffer, &buffer)
}

fn one_buffer_as_input_and_output(stream: &Stream, kernel: &Kernel, mut buffer: Buffer<u8>) -> Result<()> {
    unsafe { stream.launch(kernel, LaunchConfig::for_len(1), (&buffer, &mut buffer)) }
}

fn a_write_under_a_guard(stream: &Stream, mut pinned: PinnedBuffer<u8>) -> Result<u8> {
    let guard = pinned.read()?;
    stream.fill(&mut pinned, 1)?;
    Ok(guard[0])
}

fn main() {}
