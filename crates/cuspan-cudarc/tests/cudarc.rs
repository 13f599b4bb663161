//! The bridge in both directions. cudarc needs a real driver.

#[macro_use]
extern crate cuspan_testkit;

use cuspan_testkit::harness;

fn main() {
    harness::main();
}

mod bridge {
    use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
    use cudarc::cublas::{CudaBlas, Gemv, GemvConfig};
    use cudarc::driver::{CudaContext, DeviceSlice};
    use cuspan_core::{Buffer, Device, ErrorKind, FileLoad, Result};
    use cuspan_cudarc::{Bridge, borrow, borrow_mut, upload};
    use cuspan_p2p::{Piece, copy_batch, copy_peer_async};
    use cuspan_testkit::fixtures::{Gate, refused, second_context};

    use crate::harness::{Outcome, gpu, sim};

    tests! {
        lent_buffers_are_ordered_eagerly_and_in_a_graph: gpu(),
        a_handle_of_another_stream_and_a_clone_that_outlives_the_bridge_work: gpu(),
        slices_of_each_kind_of_stream_are_borrowed_without_a_wait: gpu(),
        slices_get_files_batches_and_copies_between_contexts: gpu(),
        other_contexts_and_bad_casts_are_refused: gpu(),
        the_simulator_is_an_error: sim("nvlink:1"),
    }

    fn bridge_to(stream: &cuspan_core::Stream) -> Result<Bridge> {
        // SAFETY: cudarc begins no capture, its handles outlive the graphs, and each of its slices stays on one stream.
        unsafe { Bridge::new(stream) }
    }

    fn times(
        bridge: &Bridge,
        blas: &CudaBlas,
        a: &Buffer<f32>,
        x: &Buffer<f32>,
        y: &mut Buffer<f32>,
    ) -> Result<()> {
        let config = GemvConfig {
            trans: CUBLAS_OP_N,
            m: 2,
            n: 2,
            alpha: 1.0,
            lda: 2,
            incx: 1,
            beta: 0.0,
            incy: 1,
        };
        bridge.lend((a, x.slice(..2)?, y), |(a, x, mut y)| {
            // SAFETY: the three have these sizes.
            unsafe { blas.gemv(config, &a, &x, &mut y) }.unwrap()
        })
    }

    fn lent_buffers_are_ordered_eagerly_and_in_a_graph() -> Outcome {
        let gpu = Device::new(0)?;
        let (bridge, other) = (bridge_to(&gpu.create_stream()?)?, gpu.create_stream()?);
        let blas = CudaBlas::new(bridge.cudarc().clone())?;
        let (a, mut x, mut y) = (
            other.upload(&[1.0f32, 2.0, 3.0, 4.0])?,
            other.upload(&[1.0f32; 2])?,
            other.zeros::<f32>(2)?,
        );
        times(&bridge, &blas, &a, &x, &mut y)?;
        assert_eq!(other.download(&y)?, [4.0, 6.0]);
        let (graph, ()) = bridge.stream().create_graph_builder().capture(|| {
            times(&bridge, &blas, &a, &x, &mut y)?;
            Ok(())
        })?;
        let gate = Gate::close(&other)?;
        other.fill(&mut x, 2.0)?;
        times(&bridge, &blas, &a, &x, &mut y)?;
        gate.open();
        assert_eq!(other.download(&y)?, [8.0, 12.0]);
        other.fill(&mut x, 3.0)?;
        bridge.stream().launch_graph(&graph)?;
        assert_eq!(other.download(&y)?, [12.0, 18.0]);
        Ok(())
    }

    fn a_handle_of_another_stream_and_a_clone_that_outlives_the_bridge_work() -> Outcome {
        let stream = Device::new(0)?.create_stream()?;
        let (bridge, escaped) = (
            bridge_to(&stream)?,
            bridge_to(&stream.device().create_stream()?)?
                .cudarc()
                .clone(),
        );
        let blas = CudaBlas::new(escaped.clone())?;
        let (a, x, mut y) = (
            stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?,
            stream.upload(&[1.0f32; 2])?,
            stream.zeros::<f32>(2)?,
        );
        times(&bridge, &blas, &a, &x, &mut y)?;
        assert_eq!(stream.download(&y)?, [4.0, 6.0]);
        assert_eq!(escaped.clone_dtoh(&escaped.clone_htod(&[7u8])?)?, [7]);
        Ok(())
    }

    fn slices_of_each_kind_of_stream_are_borrowed_without_a_wait() -> Outcome {
        let (gpu, context) = (Device::new(0)?, CudaContext::new(0)?);
        let (ours, slow) = (gpu.create_stream()?, gpu.create_stream()?);
        for theirs in [
            context.default_stream(),
            context.per_thread_stream(),
            context.new_stream()?,
        ] {
            let (mut slice, mut copy) = (theirs.clone_htod(&[1u32, 2, 3])?, ours.zeros::<u32>(3)?);
            ours.fill(&mut copy, 5)?;
            let gate = Gate::close(&slow)?;
            borrow(&ours, &slice, |view| slow.copy(&mut copy, &view))?;
            borrow_mut(&ours, &mut slice.slice_mut(1..), |mut view| {
                slow.fill(&mut view, 9)
            })?;
            gate.open();
            assert_eq!(
                (theirs.clone_dtoh(&slice)?, ours.download(&copy)?),
                (vec![1, 9, 9], vec![1, 2, 3])
            );
        }
        Ok(())
    }

    fn slices_get_files_batches_and_copies_between_contexts() -> Outcome {
        let (ours, theirs) = (
            Device::new(0)?.create_stream()?,
            CudaContext::new(0)?.per_thread_stream(),
        );
        let data: Vec<u8> = (0..20_000_000u32).map(|at| (at % 251) as u8).collect();
        let (source, mut target) = (upload(&ours, &theirs, &data)?, theirs.alloc_zeros::<u8>(4)?);
        assert!(
            theirs.clone_dtoh(&source)? == data && upload::<u8>(&ours, &theirs, &[])?.is_empty()
        );

        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, [9, 8, 7, 6, 5])?;
        borrow_mut(&ours, &mut target, |view| {
            let mut load = FileLoad::new();
            load.add(view, file.path(), 1);
            load.run()
        })?;
        let pieces = [Piece::new(0, 100, 1), Piece::new(3, 200, 1)];
        borrow(&ours, &source, |from| {
            borrow_mut(&ours, &mut target, |to| {
                copy_batch(&mut [to], &[from], &pieces, &ours)
            })
        })?;
        let far = second_context()?.create_stream()?;
        let mut there = far.zeros::<u8>(4)?;
        borrow(&ours, &target, |view| {
            copy_peer_async(&mut there, &view, &far)
        })?;
        assert_eq!(far.download(&there)?, [100, 7, 6, 200]);
        Ok(())
    }

    fn other_contexts_and_bad_casts_are_refused() -> Outcome {
        let (far, slice) = (
            second_context()?.create_stream()?,
            CudaContext::new(0)?.default_stream().alloc_zeros::<u8>(1)?,
        );
        refused(bridge_to(&far), ErrorKind::Unsupported, "primary context");
        refused(
            borrow(&far, &slice, |_| Ok(())),
            ErrorKind::InvalidInput,
            "another context",
        );
        let bridge = bridge_to(&Device::new(0)?.create_stream()?)?;
        let bytes = bridge.stream().zeros::<u8>(16)?;
        let words = |range| {
            bridge.lend(bytes.slice(range)?, |lent| {
                // SAFETY: any bytes are a `u64`.
                unsafe { lent.cast::<u64>() }.map(|it| it.len())
            })?
        };
        assert_eq!(words(0..16)?, 2);
        refused(words(0..12), ErrorKind::InvalidInput, "12 bytes");
        refused(words(4..12), ErrorKind::InvalidInput, "elements of u64");
        Ok(())
    }

    fn the_simulator_is_an_error() -> Outcome {
        let error = bridge_to(&Device::new(0)?.create_stream()?).unwrap_err();
        assert!(error.to_string().contains("cudarc"), "{error}");
        Ok(())
    }
}
