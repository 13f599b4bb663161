//! Replaying graphs of small kernels, and waiting for them.

use std::ffi::c_void;
use std::ptr;

use anyhow::Result;
use cuspan_core::{Buffer, Graph, Kernel, LaunchConfig, Stream};
use cuspan_sys::driver::{
    CUgraph, CUgraphExec, CUgraphNode, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig,
    CUstreamCaptureMode, CUstreamCaptureStatus,
};

use super::launch::raw_launch;
use crate::rig::{Rig, settled, verify};
use crate::timing::{Contender, Medians, race, time};

const THREADS: u32 = 256;

/// So many launches of one block, on so many buffers in turn.
#[derive(Clone, Copy)]
struct Job<'a> {
    kernel: &'a Kernel,
    launches: usize,
    buffers: usize,
    /// The kernel's second argument, if it has one.
    micros: Option<u64>,
    is_dependent: bool,
    /// How many chains the raw capture is cut into by hand.
    chains: usize,
}

struct RawGraph(CUgraphExec);

impl<'a> Job<'a> {
    fn new(kernel: &'a Kernel, launches: usize, buffers: usize) -> Self {
        Self {
            kernel,
            launches,
            buffers,
            micros: None,
            is_dependent: false,
            chains: 1,
        }
    }

    fn capture(
        self,
        stream: &Stream,
        is_parallel: bool,
        buffers: &mut [Buffer<u32>],
    ) -> Result<Graph> {
        let config = LaunchConfig::new(1, THREADS).dependent(self.is_dependent);
        let builder = stream.create_graph_builder().parallel(is_parallel);
        let (graph, ()) = builder.capture(|| {
            for nth in 0..self.launches {
                let buffer = &mut buffers[nth % self.buffers];
                // SAFETY: the kernel changes at most one element for each thread, after it has waited if it is dependent.
                unsafe {
                    match self.micros {
                        Some(micros) => stream.launch(self.kernel, config, (buffer, micros)),
                        None => stream.launch(self.kernel, config, (buffer,)),
                    }
                }?;
            }
            Ok(())
        })?;
        Ok(graph)
    }

    fn capture_raw(self, stream: &Stream, buffers: &[Buffer<u32>]) -> Result<RawGraph> {
        let (mut template, mut graph): (CUgraph, CUgraphExec) = (ptr::null_mut(), ptr::null_mut());
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        let mut attribute = CUlaunchAttribute {
            id,
            ..CUlaunchAttribute::default()
        };
        attribute.value.programmaticStreamSerializationAllowed = 1;
        let config = CUlaunchConfig {
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: THREADS,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: stream.as_raw(),
            attrs: &mut attribute,
            numAttrs: self.is_dependent.into(),
        };
        let function = self.kernel.as_raw(stream.context())?;
        // SAFETY: as for cuspan's launches, and nothing else uses the stream meanwhile.
        unsafe {
            raw!(cuStreamBeginCapture_v10010(
                stream.as_raw(),
                CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED
            ));
            let mut ends: Vec<CUgraphNode> = Vec::new();
            for buffer in buffers.iter().cycle().take(self.launches) {
                let mut after: Vec<CUgraphNode> = ends
                    .drain(..usize::from(ends.len() == self.chains))
                    .collect();
                if self.chains > 1 {
                    raw!(cuStreamUpdateCaptureDependencies_v11030(
                        stream.as_raw(),
                        after.as_mut_ptr(),
                        after.len(),
                        1
                    ));
                }
                let mut args: [u64; 2] = [buffer.address(), self.micros.unwrap_or(0)];
                let mut pointers: [*mut c_void; 2] =
                    args.each_mut().map(|arg| ptr::from_mut(arg).cast());
                raw!(cuLaunchKernelEx_v11060(
                    &config,
                    function,
                    pointers.as_mut_ptr(),
                    ptr::null_mut()
                ));
                let (mut status, mut last, mut count) = (CUstreamCaptureStatus(0), ptr::null(), 0);
                raw!(cuStreamGetCaptureInfo_v11030(
                    stream.as_raw(),
                    &mut status,
                    ptr::null_mut(),
                    ptr::null_mut(),
                    &mut last,
                    &mut count
                ));
                ends.push(*last);
            }
            raw!(cuStreamUpdateCaptureDependencies_v11030(
                stream.as_raw(),
                ends.as_mut_ptr(),
                ends.len(),
                1
            ));
            raw!(cuStreamEndCapture_v10000(stream.as_raw(), &mut template));
            raw!(cuGraphInstantiateWithFlags_v11040(&mut graph, template, 0));
            raw!(cuGraphDestroy_v10000(template));
        }
        Ok(RawGraph(graph))
    }

    /// cuspan's capture against the driver's, and against the driver's of `third`. `adds` is what a launch adds to its buffer's first
    /// element. All use the same buffers, since where one lies changes a short kernel's time.
    fn race(
        self,
        stream: &Stream,
        is_parallel: bool,
        third: Option<Self>,
        adds: u32,
    ) -> Result<Medians> {
        let mut buffers: Vec<Buffer<u32>> = (0..self.buffers)
            .map(|_| settled(stream, THREADS as usize))
            .collect::<Result<_>>()?;
        let (graph, raw) = (
            self.capture(stream, is_parallel, &mut buffers)?,
            self.capture_raw(stream, &buffers)?,
        );
        let (other, mut rounds): (RawGraph, usize) =
            (third.unwrap_or(self).capture_raw(stream, &buffers)?, 0);
        let mut ours = || {
            rounds += 1;
            time(|| Ok(stream.launch_graph(&graph).and_then(|()| stream.sync())?))
        };
        let all: &mut [Contender<'_>] = &mut [&mut ours, &mut || raw.time(stream), &mut || {
            other.time(stream)
        }];
        let medians = race(1001, &mut all[..2 + usize::from(third.is_some())])?;
        let expected = adds * (rounds * medians.len() * self.launches / self.buffers) as u32;
        buffers
            .iter()
            .try_for_each(|buffer| verify(&[expected], &[&stream.download(buffer)?[..1]]))?;
        raw.destroy().and(other.destroy()).map(|()| medians)
    }
}

impl RawGraph {
    fn time(&self, stream: &Stream) -> Result<f64> {
        // SAFETY: the graph and its buffers are live.
        time(|| unsafe {
            raw!(cuGraphLaunch_v10000(self.0, stream.as_raw()));
            raw!(cuStreamSynchronize_v2000(stream.as_raw()));
            Ok(())
        })
    }

    fn destroy(self) -> Result<()> {
        // SAFETY: it is not used again.
        unsafe { raw!(cuGraphExecDestroy_v10000(self.0)) };
        Ok(())
    }
}

pub fn serial(rig: &Rig) -> Result<Medians> {
    Job::new(&rig.module.kernel("count_up")?, 100, 100).race(&rig.stream, false, None, 1)
}

/// The medians are of cuspan, the chains that are cut by hand, and the plain capture.
pub fn wide(rig: &Rig) -> Result<Medians> {
    let kernel = rig.module.kernel("empty")?;
    let job = Job::new(&kernel, 256, 256);
    let mut medians = job.race(&rig.stream, true, Some(Job { chains: 16, ..job }), 0)?;
    // A target is a ratio to the second contender.
    medians.swap(1, 2);
    Ok(medians)
}

pub fn narrow(rig: &Rig) -> Result<Medians> {
    Job {
        micros: Some(5),
        ..Job::new(&rig.module.kernel("spin")?, 256, 32)
    }
    .race(&rig.stream, true, None, 1)
}

pub fn chain(rig: &Rig, is_dependent: bool) -> Result<Medians> {
    let kernel = rig.module.kernel(if is_dependent {
        "count_up_dependent"
    } else {
        "count_up"
    })?;
    let plain = Job::new(&kernel, 256, 1);
    Job {
        is_dependent,
        ..plain
    }
    .race(&rig.stream, true, is_dependent.then_some(plain), 1)
}

/// A loop of 1,000 rounds on the GPU, against one on the host.
pub fn while_loop(rig: &Rig) -> Result<Medians> {
    let (stream, kernel) = (&rig.stream, rig.module.kernel("iterate")?);
    let (mut rounds, raw_rounds, raw_more) = (
        settled::<u32>(stream, 1)?,
        settled::<u32>(stream, 1)?,
        settled::<u32>(stream, 1)?,
    );
    let (landing, function) = (
        rig.gpu.pinned_pool().zeros::<u32>(1)?,
        kernel.as_raw(stream.context())?,
    );
    let (graph, ()) = stream.create_graph_builder().capture(|| {
        // SAFETY: the kernel writes the one element of each.
        stream.while_loop(&mut stream.upload(&[1])?, |more| unsafe {
            stream.launch(&kernel, LaunchConfig::new(1, THREADS), (&mut rounds, more))
        })?;
        Ok(())
    })?;
    let mut replays: u32 = 0;
    let mut ours = || {
        replays += 1;
        time(|| Ok(stream.launch_graph(&graph).and_then(|()| stream.sync())?))
    };
    // SAFETY: as above. The flag lands in pinned memory that nothing else uses, and is read after the sync.
    let raw_job = || unsafe {
        let flag = landing.address() as *mut u32;
        loop {
            raw_launch(
                function,
                1,
                stream.as_raw(),
                [raw_rounds.address(), raw_more.address()],
            )?;
            raw!(cuMemcpyDtoHAsync_v3020(
                flag.cast(),
                raw_more.address(),
                4,
                stream.as_raw()
            ));
            raw!(cuStreamSynchronize_v2000(stream.as_raw()));
            if flag.read_volatile() == 0 {
                return Ok(());
            }
        }
    };
    let medians = race(31, &mut [&mut ours, &mut || time(raw_job)])?;
    verify(
        &[1000 * replays],
        &[&stream.download(&rounds)?, &stream.download(&raw_rounds)?],
    )?;
    Ok(medians)
}
