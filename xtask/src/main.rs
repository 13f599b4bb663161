//! The project's one script.

mod codegen;
mod shell;
mod wheels;

fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    codegen::run(args.iter().any(|arg| arg == "--check"))
}
