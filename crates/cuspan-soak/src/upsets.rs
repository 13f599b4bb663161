//! The actions that should leave no trace: drops of all kinds, and calls that fail.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use anyhow::{Result, ensure};
use cuspan_core::{
    ErrorKind, FileLoad, Flag, GrowableBuffer, MemoryPool, Module, PinnedBuffer, PlainResource,
    PoolOptions, Until,
};

use crate::program::{REGISTERS, random_steps};
use crate::worker::Worker;

/// Copies a register to another through new memory of one kind, and returns that memory.
fn copy_through_new_memory(worker: &mut Worker<'_>) -> Result<Box<dyn Any>> {
    let gpu = worker.shared.gpu;
    let len = worker.shared.len;
    let first = worker.any_stream();
    let second = worker.any_stream();
    let from = worker.rng.usize(..REGISTERS);
    let to = worker.rng.usize(..REGISTERS);
    worker.model.registers[to] = worker.model.registers[from];

    macro_rules! through {
        ($memory:expr) => {{
            let mut memory = $memory;
            first.copy(&mut memory.slice_mut(..len)?, &worker.registers[from])?;
            second.copy(&mut worker.registers[to], &memory.slice(..len)?)?;
            Box::new(memory)
        }};
    }
    let size = len * worker.rng.usize(1..8);
    Ok(match worker.rng.usize(..4) {
        0 => through!(PinnedBuffer::<u32>::zeros(gpu, size)?),
        1 => {
            let plain = Arc::new(PlainResource::new());
            through!(first.with_memory_resource(plain).zeros::<u32>(size)?)
        }
        2 => {
            let pool = MemoryPool::new(gpu, PoolOptions::default().limit(64 << 20))?;
            through!(first.with_memory_resource(pool).zeros::<u32>(size)?)
        }
        _ => {
            let mut growable = GrowableBuffer::<u32>::reserve(gpu, size)?;
            growable.grow(size, &first)?;
            through!(growable)
        }
    })
}

pub fn use_and_drop(worker: &mut Worker<'_>) -> Result<()> {
    drop(copy_through_new_memory(worker)?);
    if worker.rng.usize(..16) == 0 {
        drop(Module::load(&worker.shared.code, worker.shared.gpu)?);
    }
    Ok(())
}

/// Between the wait and the signal, any call that waited for the whole GPU would hang.
pub fn drop_behind_a_flag(worker: &mut Worker<'_>) -> Result<()> {
    let memory = copy_through_new_memory(worker)?;
    let flag = Flag::new(worker.shared.gpu, 0)?;
    worker.any_stream().wait_flag(&flag, Until::Equals(1))?;
    drop(memory);
    Ok(flag.set(1)?)
}

fn expect_error<T>(outcome: cuspan_core::Result<T>, kind: ErrorKind) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == kind => Ok(()),
        Err(error) => Err(error.into()),
        Ok(_) => anyhow::bail!("a call succeeded that should give {kind:?}"),
    }
}

pub fn fail(worker: &mut Worker<'_>) -> Result<()> {
    let stream = worker.any_stream();
    let builder = worker.any_builder();
    let steps = random_steps(&mut worker.rng, 4, 1);
    match worker.rng.usize(..6) {
        0 => {
            let abandoned = builder.capture(|| {
                worker.queue(&steps)?;
                stream.download(&worker.registers[0])
            });
            expect_error(abandoned, ErrorKind::Capture)
        }
        1 => {
            let panic_in_a_body = || {
                stream.if_then(&stream.upload(&[1u32])?, || {
                    worker.queue(&steps)?;
                    // Unlike `panic!`, this prints nothing.
                    resume_unwind(Box::new(()))
                })
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| builder.capture(panic_in_a_body)));
            if let Ok(early) = outcome {
                early?;
            }
            ensure!(!cuspan_core::interop::is_capturing());
            Ok(())
        }
        2 => {
            let [x, y, ..] = &mut worker.registers[..] else {
                unreachable!("there are more than two registers");
            };
            let mut pair = [x, y];
            let swapping = builder.capture(|| {
                stream.while_loop(&mut stream.upload(&[1u32])?, |_| {
                    pair.swap(0, 1);
                    stream.fill(&mut *pair[0], 0)
                })
            });
            expect_error(swapping, ErrorKind::Capture)
        }
        3 => {
            // More than the GPU has is refused at once. All of it takes a search for memory.
            let too_much = worker.shared.gpu.total_memory() + worker.rng.usize(..8);
            let plain = stream.with_memory_resource(Arc::new(PlainResource::new()));
            expect_error(plain.zeros::<u8>(too_much), ErrorKind::OutOfMemory)
        }
        4 => {
            let mut load = FileLoad::new();
            let missing = worker.shared.folder.path().join("missing");
            load.add(&mut worker.registers[0], missing, 0);
            expect_error(load.run(), ErrorKind::Io)
        }
        _ => {
            let too_short = stream.copy(&mut worker.registers[0], &[1u32]);
            expect_error(too_short, ErrorKind::InvalidInput)
        }
    }
}
