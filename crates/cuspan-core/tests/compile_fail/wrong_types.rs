use cuspan_core::{Buffer, Result, Stream};

fn a_fill_with_another_type(stream: &Stream, buffer: &mut Buffer<f32>) -> Result<()> {
    stream.fill(buffer, 1u32)
}

fn a_copy_between_types(stream: &Stream, floats: &mut Buffer<f32>, integers: &Buffer<u32>) -> Result<()> {
    stream.copy(floats, integers)
}

fn a_host_guard_on_device_memory(buffer: &Buffer<u8>) -> Result<u8> {
    Ok(buffer.read()?[0])
}

fn main() {}
