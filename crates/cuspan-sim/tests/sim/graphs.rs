//! Capture and replay.

use std::ffi::CString;
use std::ptr::null_mut;

use cuspan_sim::FindingKind;
use cuspan_sys::driver::{
    CUDA_CONDITIONAL_NODE_PARAMS, CUgraphConditionalNodeType, CUgraphNode, CUgraphNodeParams,
    CUgraphNodeType, CUstreamCaptureMode, CUstreamCaptureStatus,
};

use crate::cuda::{
    CUgraph, CUgraphExec, CUgraphExecUpdateResult, CUgraphExecUpdateResultInfo, CUresult, CUstream,
    Memory, Result, arg, begin_capture, end_capture, enter, fill, found, order, read, stream, sync,
    words,
};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_graph_runs_at_each_launch_and_not_at_capture: anywhere(),
    a_capture_spans_gpus: sim("nvlink:2"),
    a_race_between_branches_is_found: sim("nvlink:1"),
    a_launch_is_ordered_with_its_own_stream_and_its_earlier_launches_only: sim("nvlink:1"),
    a_replay_on_freed_memory_is_a_use_after_free: sim("nvlink:1"),
    an_update_changes_values_and_refuses_another_shape: anywhere().faults(),
    a_sync_or_a_loose_branch_spoils_a_capture_and_frees_its_streams: anywhere().faults(),
    a_dump_shows_the_nodes_and_their_edges: anywhere(),
    a_race_is_found_where_a_streams_dependencies_were_cut: sim("nvlink:1"),
    a_race_within_a_body_is_found_and_none_with_what_follows_it: sim("nvlink:1"),
    a_body_with_a_host_function_is_refused_at_instantiation: anywhere().faults(),
}

struct Graph(CUgraph, CUgraphExec);

impl Graph {
    fn capture(stream: CUstream, work: impl FnOnce() -> Result) -> Result<Self> {
        begin_capture(stream)?;
        work()?;
        let graph = end_capture(stream)?;
        Ok(Self(
            graph,
            get!(cuGraphInstantiateWithFlags_v11040(graph, 0))?,
        ))
    }

    fn launch(&self, stream: CUstream) -> Result {
        Ok(call!(cuGraphLaunch_v10000(self.1, stream))?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        code!(cuGraphDestroy_v10000(self.0));
        code!(cuGraphExecDestroy_v10000(self.1));
    }
}

fn setting() -> Result<(CUstream, CUstream, Memory)> {
    enter(0)?;
    Ok((stream()?, stream()?, Memory::from(&[1u32, 0, 0])?))
}

fn a_graph_runs_at_each_launch_and_not_at_capture() -> Outcome {
    let ((main, side, memory), module) = (setting()?, words()?);
    let graph = Graph::capture(main, || {
        module.launch("count", 1, 2, main, &[arg(&memory.0)])?;
        order(main, side)?;
        module.launch("twice", 1, 1, side, &[arg(&(memory.0 + 4)), arg(&memory.0)])?;
        call!(cuMemcpyAsync_v4000(memory.0 + 8, memory.0, 4, main))?;
        order(side, main)
    })?;
    assert_eq!(memory.values::<u32>(3)?, [1, 0, 0]);
    (0..3).try_for_each(|_| graph.launch(main))?;
    drop(graph);
    assert_eq!(read::<u32>(main, memory.0, 3)?, [7, 14, 7]);
    Ok(())
}

fn a_capture_spans_gpus() -> Outcome {
    let (_, far, theirs) = (enter(1)?, stream()?, Memory::new(4)?);
    let (main, _, ours) = setting()?;
    let graph = Graph::capture(main, || {
        order(main, far)?;
        fill(far, theirs.0, 8, 1)?;
        enter(1)?;
        order(far, main)?;
        Ok(call!(cuMemcpyAsync_v4000(ours.0, theirs.0, 4, main))?)
    })?;
    graph.launch(main)?;
    assert_eq!(read::<u32>(main, ours.0, 1)?, [8]);
    Ok(())
}

fn a_race_between_branches_is_found() -> Outcome {
    let (main, side, memory) = setting()?;
    let both = || {
        order(main, side)
            .and(fill(main, memory.0, 1, 2))
            .and(fill(side, memory.0 + 4, 2, 2))
            .and(order(side, main))
    };
    Graph::capture(main, both)?.launch(main)?;
    sync()?;
    found(
        FindingKind::Race,
        &["branch 0 of graph", "branch 1 of graph", "bytes 4..8"],
    );
    Ok(())
}

fn a_launch_is_ordered_with_its_own_stream_and_its_earlier_launches_only() -> Outcome {
    let (main, side, memory) = setting()?;
    let graph = Graph::capture(main, || fill(main, memory.0, 5, 1))?;
    fill(main, memory.0, 4, 1)?;
    graph.launch(main)?;
    graph.launch(side)?;
    assert_eq!(read::<u32>(side, memory.0, 1)?, [5]);
    assert_eq!(cuspan_sim::take_findings(), []);
    graph.launch(side)?;
    fill(main, memory.0, 6, 1)?;
    sync()?;
    found(FindingKind::Race, &["of graph"]);
    Ok(())
}

fn a_replay_on_freed_memory_is_a_use_after_free() -> Outcome {
    let (main, _, memory) = setting()?;
    let graph = Graph::capture(main, || fill(main, memory.0, 5, 1))?;
    drop(memory);
    graph.launch(main)?;
    sync()?;
    found(FindingKind::UseAfterFree, &["of graph", "after cuMemFree"]);
    Ok(())
}

fn an_update_changes_values_and_refuses_another_shape() -> Outcome {
    let ((main, _, memory), module) = (setting()?, words()?);
    let put =
        |value: u32| module.launch("put", 1, 1, main, &[arg(&memory.0), arg(&1), arg(&value)]);
    let (graph, mut result) = (
        Graph::capture(main, || put(2))?,
        CUgraphExecUpdateResultInfo::default(),
    );
    let (alike, longer) = (
        Graph::capture(main, || put(3))?,
        Graph::capture(main, || put(4).and(put(4)))?,
    );
    call!(cuGraphExecUpdate_v12000(graph.1, alike.0, &mut result))?;
    answers!(cuGraphExecUpdate_v12000(graph.1, longer.0, &mut result) => CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    assert_eq!(
        result.result,
        CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
    );
    graph.launch(main)?;
    assert_eq!(read::<u32>(main, memory.0, 1)?, [3]);
    Ok(())
}

fn a_sync_or_a_loose_branch_spoils_a_capture_and_frees_its_streams() -> Outcome {
    let (main, side, memory) = setting()?;
    let ending = || end_capture(main).err().map(|failure| failure.1);
    begin_capture(main)?;
    answers!(cuStreamSynchronize_v2000(main) => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assert_eq!(
        ending(),
        Some(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    );
    begin_capture(main)?;
    order(main, side)?;
    fill(side, memory.0, 9, 1)?;
    assert_eq!(ending(), Some(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
    assert_eq!(read::<u32>(main, memory.0, 1)?, [1]);
    Ok(())
}

fn a_dump_shows_the_nodes_and_their_edges() -> Outcome {
    let (main, _, memory) = setting()?;
    let graph = Graph::capture(main, || {
        (0..3).try_for_each(|value| fill(main, memory.0, value, 1))
    })?;
    let (file, mut count) = (tempfile::NamedTempFile::new()?, 0);
    call!(cuGraphGetNodes_v10000(graph.0, null_mut(), &mut count))?;
    let path = CString::new(file.path().as_os_str().as_encoded_bytes())?;
    call!(cuGraphDebugDotPrint_v11030(graph.0, path.as_ptr(), 0))?;
    let text = std::fs::read_to_string(file.path())?;
    assert_eq!((count, text.matches("->").count()), (3, 2), "{text}");
    assert!(
        text.starts_with("digraph") && text.contains("MEMSET"),
        "{text}"
    );
    Ok(())
}

/// The graph that a stream is captured into, and the one node that it follows.
fn last_node(stream: CUstream) -> Result<(CUgraph, CUgraphNode)> {
    let (mut status, mut graph) = (
        CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
        null_mut(),
    );
    let (mut nodes, mut count) = (std::ptr::null(), 0);
    call!(cuStreamGetCaptureInfo_v11030(
        stream,
        &mut status,
        null_mut(),
        &mut graph,
        &mut nodes,
        &mut count
    ))?;
    assert_eq!(count, 1);
    // SAFETY: the list has one node.
    Ok((graph, unsafe { *nodes }))
}

/// Captures two fills of one word each with no edge between them.
fn fill_side_by_side(stream: CUstream, first: u64, second: u64) -> Result {
    fill(stream, first, 1, 1)?;
    let (_, mut node) = last_node(stream)?;
    call!(cuStreamUpdateCaptureDependencies_v11030(
        stream,
        null_mut(),
        0,
        1
    ))?;
    fill(stream, second, 2, 1)?;
    Ok(call!(cuStreamUpdateCaptureDependencies_v11030(
        stream, &mut node, 1, 0
    ))?)
}

fn a_race_is_found_where_a_streams_dependencies_were_cut() -> Outcome {
    let (main, _, memory) = setting()?;
    Graph::capture(main, || fill_side_by_side(main, memory.0, memory.0))?.launch(main)?;
    sync()?;
    found(
        FindingKind::Race,
        &["branch 0 of graph", "branch 1 of graph"],
    );
    Ok(())
}

/// A graph of a fill, and a conditional after it that always runs what `body` queues on `side`.
pub(crate) fn with_body(
    main: CUstream,
    side: CUstream,
    address: u64,
    body: impl FnOnce() -> Result,
) -> Result<CUgraph> {
    begin_capture(main)?;
    fill(main, address, 7, 1)?;
    let ((graph, before), ctx) = (last_node(main)?, get!(cuCtxGetCurrent_v4000())?);
    let handle = get!(cuGraphConditionalHandleCreate_v12030(graph, ctx, 1, 1))?;
    let mut given = CUgraphNodeParams {
        type_: CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL,
        ..Default::default()
    };
    let type_ = CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_IF;
    given.__bindgen_anon_1.conditional = CUDA_CONDITIONAL_NODE_PARAMS {
        handle,
        type_,
        size: 1,
        phGraph_out: null_mut(),
        ctx,
    };
    let mut node = get!(cuGraphAddNode_v12020(graph, &before, 1, &mut given))?;
    call!(cuStreamUpdateCaptureDependencies_v11030(
        main, &mut node, 1, 1
    ))?;
    // SAFETY: the driver has filled in a list of one body.
    let (inner, mode) = (
        unsafe { *given.__bindgen_anon_1.conditional.phGraph_out },
        CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
    );
    call!(cuStreamBeginCaptureToGraph_v12030(
        side,
        inner,
        null_mut(),
        null_mut(),
        0,
        mode
    ))?;
    body()?;
    Ok(end_capture(side).and(end_capture(main))?)
}

fn a_race_within_a_body_is_found_and_none_with_what_follows_it() -> Outcome {
    let (main, side, memory) = setting()?;
    for second in [memory.0 + 4, memory.0] {
        assert_eq!(cuspan_sim::take_findings(), []);
        let template = with_body(main, side, memory.0, || {
            fill_side_by_side(side, memory.0, second)
        })?;
        let graph = Graph(
            template,
            get!(cuGraphInstantiateWithFlags_v11040(template, 0))?,
        );
        found(FindingKind::KernelFault, &["body has parallel branches"]);
        graph.launch(main)?;
        assert_eq!(read::<u32>(main, memory.0 + 4, 1)?, [2]);
    }
    found(
        FindingKind::Race,
        &[
            "node 0 of a conditional's body",
            "node 1 of a conditional's body",
        ],
    );
    Ok(())
}

fn a_body_with_a_host_function_is_refused_at_instantiation() -> Outcome {
    extern "C" fn nothing(_: *mut std::ffi::c_void) {}
    let (main, side, memory) = setting()?;
    let template = with_body(main, side, memory.0, || {
        Ok(call!(cuLaunchHostFunc_v10000(
            side,
            Some(nothing),
            null_mut()
        ))?)
    })?;
    answers!(cuGraphInstantiateWithFlags_v11040(&mut null_mut(), template, 0) => CUDA_ERROR_INVALID_VALUE);
    Ok(call!(cuGraphDestroy_v10000(template))?)
}
