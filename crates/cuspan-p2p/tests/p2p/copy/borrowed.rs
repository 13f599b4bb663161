//! Copies of memory that another library has allocated.

use cuspan_core::interop;
use cuspan_core::{Device, Result};
use cuspan_p2p::{Piece, Route, copy_batch, copy_peer_async, disable_peer_access};
use cuspan_sys::driver::CUresult;

use crate::harness::{Outcome, sim};

tests! {
    borrowed_memory_goes_directly_whether_the_link_is_older_or_newer: sim("nvlink:3"),
}

fn borrowed_memory_goes_directly_whether_the_link_is_older_or_newer() -> Outcome {
    let streams = Device::all()?
        .into_iter()
        .map(Device::create_stream)
        .collect::<Result<Vec<_>>>()?;
    let (cuda, home, mut addresses) = (interop::driver()?, &streams[0], [0; 2]);
    copy_peer_async(
        &mut streams[1].zeros::<u32>(1)?,
        &home.zeros::<u32>(1)?,
        &streams[1],
    )?;
    home.device().set_current(None)?;
    // SAFETY: the places are valid, and each allocation has four words until it is freed.
    unsafe {
        assert_eq!(
            cuda.cuMemAlloc_v3020()?(&mut addresses[0], 16),
            CUresult::CUDA_SUCCESS
        );
        assert_eq!(
            cuda.cuMemAllocAsync_v11020()?(&mut addresses[1], 16, home.as_raw()),
            CUresult::CUDA_SUCCESS
        );
        for (address, far) in addresses
            .into_iter()
            .flat_map(|address| [1, 2, 1].map(|far| (address, &streams[far])))
        {
            let mut there = far.zeros::<u32>(4)?;
            home.borrow_from(home.as_raw(), |loan| {
                let mut view = loan.view_mut::<u32>(address, 4)?;
                home.copy(&mut view, &[1, 2, 3, 4])?;
                copy_peer_async(&mut there, &view, Route::Direct.on(far))?;
                copy_batch(
                    &mut [&mut there],
                    &[&view],
                    &[Piece::new(0, 3, 1), Piece::new(3, 0, 1)],
                    Route::Direct.on(far),
                )
            })?;
            assert_eq!(far.download(&there)?, [4, 2, 3, 1]);
        }
        disable_peer_access(streams[1].device(), home.device())?;
        home.sync()?;
        addresses.into_iter().for_each(|address| {
            assert_eq!(
                cuda.cuMemFree_v3020().unwrap()(address),
                CUresult::CUDA_SUCCESS
            )
        });
    }
    Ok(())
}
