//! Making a graph, and changing it.

use std::ffi::c_void;
use std::ptr;

use anyhow::Result;
use cuspan_core::{Buffer, LaunchConfig, NodeId, Stream};
use cuspan_sys::driver::{
    CUDA_KERNEL_NODE_PARAMS_v1, CUfunction, CUgraphNode, CUstreamCaptureStatus,
};

use super::launch::raw_launch;
use crate::raw_graph::RawGraph;
use crate::rig::{Rig, settled, verify};
use crate::timing::{Medians, race, time};

const THREADS: u32 = 256;

fn counters(stream: &Stream, count: usize) -> Result<Vec<Buffer<u32>>> {
    let all = (0..count).map(|_| stream.zeros(THREADS as usize));
    let all = all.collect::<cuspan_core::Result<_>>()?;
    stream.sync()?;
    Ok(all)
}

/// The driver's graph of one launch for each address, on so many chains.
///
/// # Safety
/// The function must be `count_up`, and the addresses of its buffers.
unsafe fn capture_raw(
    stream: &Stream,
    function: CUfunction,
    addresses: impl Iterator<Item = u64>,
    chains: usize,
) -> Result<RawGraph> {
    let raw = stream.as_raw();
    let mut ends: Vec<CUgraphNode> = Vec::new();
    // SAFETY: the caller's promise, and nothing else uses the stream meanwhile.
    let launches = || unsafe {
        for address in addresses {
            if chains == 1 {
                raw_launch(function, 1, raw, [address])?;
                continue;
            }
            let mut after = (ends.len() == chains).then(|| ends.remove(0));
            let after = after.as_mut_slice();
            raw!(cuStreamUpdateCaptureDependencies_v11030(
                raw,
                after.as_mut_ptr(),
                after.len(),
                1
            ));
            raw_launch(function, 1, raw, [address])?;
            let mut last: *const CUgraphNode = ptr::null();
            raw!(cuStreamGetCaptureInfo_v11030(
                raw,
                &mut CUstreamCaptureStatus(0),
                ptr::null_mut(),
                ptr::null_mut(),
                &mut last,
                &mut 0
            ));
            ends.push(*last);
        }
        if chains > 1 {
            raw!(cuStreamUpdateCaptureDependencies_v11030(
                raw,
                ends.as_mut_ptr(),
                ends.len(),
                1
            ));
        }
        Ok(())
    };
    RawGraph::capture(stream, launches)
}

/// Captures and instantiates 1,000 launches on 128 buffers. In parallel, the raw contender is cut into
/// as many chains by hand as cuspan makes.
pub fn capture(rig: &Rig, is_parallel: bool) -> Result<Medians> {
    const LAUNCHES: usize = 1000;
    const CHAINS: usize = 16;
    // Each buffer stays on one of the raw contender's chains.
    const BUFFERS: usize = 8 * CHAINS;
    // A capture looks for other code's work on a stream whose raw handle has been taken.
    let stream = &rig.gpu.create_stream()?;
    let raw_stream = &rig.stream;
    let kernel = rig.module.kernel("count_up")?;
    let function = kernel.as_raw(stream.context())?;
    let mut buffers = counters(stream, BUFFERS)?;
    let raw_buffers = counters(stream, BUFFERS)?;
    let builder = stream
        .create_graph_builder()
        .parallel(is_parallel)
        .max_chains(CHAINS);
    let mut rounds: u32 = 0;
    let mut ours = || {
        let mut graph = None;
        let seconds = time(|| {
            graph = Some(builder.capture(|| {
                for launch in 0..LAUNCHES {
                    let args = (&mut buffers[launch % BUFFERS],);
                    // SAFETY: the buffer has an element for each thread.
                    unsafe { stream.launch(&kernel, LaunchConfig::new(1, THREADS), args) }?;
                }
                Ok(())
            })?);
            Ok(())
        })?;
        rounds += 1;
        if let Some((graph, ())) = graph {
            stream.launch_graph(&graph)?;
            stream.sync()?;
        }
        Ok(seconds)
    };
    let mut raw = || {
        let addresses = raw_buffers
            .iter()
            .map(Buffer::address)
            .cycle()
            .take(LAUNCHES);
        let chains = if is_parallel { CHAINS } else { 1 };
        let mut graph = None;
        let seconds = time(|| {
            // SAFETY: these are the kernel and its buffers.
            graph = Some(unsafe { capture_raw(raw_stream, function, addresses, chains) }?);
            Ok(())
        })?;
        if let Some(graph) = graph {
            graph.replay(raw_stream)?;
            graph.destroy()?;
        }
        Ok(seconds)
    };
    let medians = race(31, &mut [&mut ours, &mut raw])?;
    let expected = [rounds * LAUNCHES.div_ceil(BUFFERS) as u32; THREADS as usize];
    verify(
        &expected,
        &[
            &stream.download(&buffers[0])?,
            &stream.download(&raw_buffers[0])?,
        ],
    )?;
    Ok(medians)
}

/// Gives each of 10,000 nodes a new buffer, replays the graph, and waits for it. The nodes share one
/// new buffer, or each has its own.
pub fn change(rig: &Rig, is_shared: bool) -> Result<Medians> {
    const NODES: usize = 10_000;
    let buffers = if is_shared { 1 } else { NODES };
    let stream = &rig.stream;
    let kernel = rig.module.kernel("count_up")?;
    let function = kernel.as_raw(stream.context())?;
    let mut sets = [counters(stream, buffers)?, counters(stream, buffers)?];
    let raw_sets = [counters(stream, buffers)?, counters(stream, buffers)?];
    let mut first = settled::<u32>(stream, THREADS as usize)?;

    let (mut graph, nodes) = stream.create_graph_builder().capture(|| {
        let mut nodes: Vec<NodeId> = Vec::new();
        for _ in 0..NODES {
            // SAFETY: the buffer has an element for each thread.
            let launch =
                || unsafe { stream.launch(&kernel, LaunchConfig::new(1, THREADS), (&mut first,)) };
            nodes.push(stream.node_of(launch)?);
        }
        Ok(nodes)
    })?;
    let first_address = first.address();
    let mut rounds: usize = 0;
    let mut ours = || {
        rounds += 1;
        time(|| {
            for (index, node) in nodes.iter().enumerate() {
                let buffer = &mut sets[rounds % 2][index % buffers];
                // SAFETY: as above.
                unsafe { graph.set_arguments(*node, 0, (buffer,)) }?;
            }
            stream.launch_graph(&graph)?;
            Ok(stream.sync()?)
        })
    };

    let addresses = std::iter::repeat_n(first_address, NODES);
    // SAFETY: these are the kernel and its buffers.
    let raw_graph = unsafe { capture_raw(stream, function, addresses, 1) }?;
    let mut raw_nodes: Vec<CUgraphNode> = vec![ptr::null_mut(); NODES];
    // SAFETY: the list has room for all nodes.
    unsafe {
        raw!(cuGraphGetNodes_v10000(
            raw_graph.template,
            raw_nodes.as_mut_ptr(),
            &mut { NODES }
        ))
    };
    let mut raw_rounds: usize = 0;
    let mut raw = || {
        raw_rounds += 1;
        time(|| {
            for (node, buffer) in raw_nodes
                .iter()
                .zip(raw_sets[raw_rounds % 2].iter().cycle())
            {
                let mut address = buffer.address();
                let mut pointer: *mut c_void = ptr::from_mut(&mut address).cast();
                let parameters = CUDA_KERNEL_NODE_PARAMS_v1 {
                    func: function,
                    gridDimX: 1,
                    gridDimY: 1,
                    gridDimZ: 1,
                    blockDimX: THREADS,
                    blockDimY: 1,
                    blockDimZ: 1,
                    kernelParams: &mut pointer,
                    ..Default::default()
                };
                // SAFETY: the node is of the graph, and the buffer has an element for each thread.
                unsafe {
                    raw!(cuGraphExecKernelNodeSetParams_v10010(
                        raw_graph.executable,
                        *node,
                        &parameters
                    ))
                };
            }
            raw_graph.replay(stream)
        })
    };
    let medians = race(9, &mut [&mut ours, &mut raw])?;
    raw_graph.destroy()?;
    for index in [0, buffers / 2, buffers - 1] {
        let found = [
            stream.download(&sets[0][index])?,
            stream.download(&raw_sets[0][index])?,
        ];
        verify(
            &[(rounds / 2 * NODES / buffers) as u32; THREADS as usize],
            &[&found[0], &found[1]],
        )?;
    }
    Ok(medians)
}
