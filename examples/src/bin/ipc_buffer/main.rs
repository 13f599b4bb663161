//! Lets a child process change its parent's buffer, on Linux.

#[cfg(target_os = "linux")]
mod sharing;

fn main() -> anyhow::Result<()> {
    #[cfg(not(target_os = "linux"))]
    cuspan_examples::skip("sharing GPU memory between processes needs Linux");
    #[cfg(target_os = "linux")]
    match &std::env::args().collect::<Vec<String>>()[1..] {
        [pool, buffer, event] => sharing::child(pool, buffer, event),
        _ => sharing::parent(),
    }
}
