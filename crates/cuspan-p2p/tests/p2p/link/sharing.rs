//! Links that another library has enabled too.

use std::sync::Arc;

use cuspan_core::interop::{self, Scope};
use cuspan_core::{Buffer, PlainResource, Result, Stream};
use cuspan_p2p::{
    Piece, Route, copy_batch, copy_peer_async, disable_peer_access, enable_peer_access,
};
use cuspan_sys::driver::CUresult;

use super::read_by_kernel;
use crate::fixture::{first_gpus, route_taken, switch_behind_our_back};
use crate::harness::{Outcome, sim};

tests! {
    access_that_another_library_enabled_is_used_and_left_alone: sim("nvlink:2"),
    access_that_was_ours_is_given_back: sim("nvlink:2"),
    a_grant_that_its_maker_withdraws_is_restored_before_any_use: sim("nvlink:2"),
    a_grant_of_ours_that_another_library_withdraws_is_restored_before_any_use: sim("nvlink:2"),
    pool_memory_does_not_pay_for_restoring_grants: sim("nvlink:2"),
}

fn enable_behind_our_back(accessor: &Stream, owner: &Stream) -> Result<CUresult> {
    let enable = interop::driver()?.cuCtxEnablePeerAccess_v4000()?;
    // SAFETY: both contexts are live, and the scope makes the accessor's current.
    Scope::new(accessor).run(|_| unsafe { enable(owner.context().as_raw(), 0) })
}

fn use_and_disable(near: &Stream, far: &Stream) -> Result<()> {
    assert_eq!(route_taken(near, far)?, Route::Direct);
    enable_peer_access(near.device(), far.device())?;
    assert_eq!(read_by_kernel(near, &far.upload(&[6])?)?, [6]);
    disable_peer_access(near.device(), far.device())
}

fn access_that_another_library_enabled_is_used_and_left_alone() -> Outcome {
    let [near, far] = first_gpus()?;
    assert_eq!(enable_behind_our_back(&near, &far)?, CUresult::CUDA_SUCCESS);
    use_and_disable(&near, &far)?;
    assert_eq!(
        enable_behind_our_back(&near, &far)?,
        CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
    );
    Ok(())
}

fn access_that_was_ours_is_given_back() -> Outcome {
    let [near, far] = first_gpus()?;
    use_and_disable(&near, &far)?;
    assert_eq!(enable_behind_our_back(&near, &far)?, CUresult::CUDA_SUCCESS);
    Ok(())
}

/// Only plain memory depends on the contexts' grant.
fn plain_memory(stream: &Stream) -> Result<Buffer<u32>> {
    stream
        .with_memory_resource(Arc::new(PlainResource::new()))
        .upload(&[6, 7])
}

fn a_grant_that_its_maker_withdraws_is_restored_before_any_use() -> Outcome {
    use_while_another_library_withdraws(true)
}

fn a_grant_of_ours_that_another_library_withdraws_is_restored_before_any_use() -> Outcome {
    use_while_another_library_withdraws(false)
}

fn use_while_another_library_withdraws(is_theirs_first: bool) -> Outcome {
    let [near, far] = first_gpus()?;
    let switch = |on: bool| switch_behind_our_back(near.device(), far.device(), on);
    let (source, mut target, pieces) = (
        plain_memory(&far)?,
        near.zeros::<u32>(2)?,
        [Piece::new(0, 0, 1), Piece::new(1, 1, 1)],
    );
    if is_theirs_first {
        assert_eq!(switch(true)?, CUresult::CUDA_SUCCESS);
    }
    enable_peer_access(near.device(), far.device())?;
    let batch = |near: &Stream, target: &mut Buffer<u32>| {
        copy_batch(
            std::slice::from_mut(target),
            std::slice::from_ref(&source),
            &pieces,
            near,
        )
    };
    batch(&near, &mut target)?;
    let (graph, ()) = near
        .create_graph_builder()
        .capture(|| batch(&near, &mut target))?;
    for way in 0..4 {
        near.fill(&mut target, 0).and(near.sync())?;
        assert_eq!(switch(false)?, CUresult::CUDA_SUCCESS);
        match way {
            0 => near.copy(&mut target, &read_by_kernel(&near, &source)?)?,
            1 => copy_peer_async(&mut target, &source, Route::Direct.on(&near))?,
            2 => batch(&near, &mut target)?,
            _ => near.launch_graph(&graph)?,
        }
        assert_eq!(near.download(&target)?, [6, 7], "way {way}");
    }
    // The grant that cuspan has made in the end is its own to withdraw.
    disable_peer_access(near.device(), far.device())?;
    assert_eq!(switch(false)?, CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    Ok(())
}

fn pool_memory_does_not_pay_for_restoring_grants() -> Outcome {
    let [near, far] = first_gpus()?;
    let source = far.upload(&[6, 7])?;
    enable_peer_access(near.device(), far.device())?;
    let withdrawn = switch_behind_our_back(near.device(), far.device(), false)?;
    assert_eq!(withdrawn, CUresult::CUDA_SUCCESS);
    let before = cuspan_sim::call_count("cuCtxEnablePeerAccess");
    assert_eq!(read_by_kernel(&near, &source)?, [6, 7]);
    copy_peer_async(&mut near.zeros(2)?, &source, Route::Direct.on(&near))?;
    assert_eq!(cuspan_sim::call_count("cuCtxEnablePeerAccess"), before);
    Ok(())
}
