use cuspan_core::{Buffer, Kernel, LaunchConfig, Result, Stream};

fn without_unsafe(stream: &Stream, kernel: &Kernel) -> Result<()> {
    let buffer: Buffer<u8> = stream.uninit(1)?;
    stream.launch(kernel, LaunchConfig::for_len(1), (buffer.shared_mut(),))
}

fn main() {}
