use std::ptr::null_mut;

use crate::cuda::{CUfunction_attribute as Attribute, CUresult, Memory, Module, arg, enter};
use crate::harness::{Outcome, anywhere};

const SOURCE: &str = include_str!("source/cooperation.cu");

tests! {
    threads_know_their_place_in_three_dimensions: anywhere(),
    shuffles_votes_and_barriers_exchange_values: anywhere(),
    atomics_lose_no_update: anywhere(),
    shared_memory_past_48_kib_needs_opting_in_with_static_bytes_counted: anywhere().faults(),
}

fn positions([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..x * y * z).map(move |at| [at % x, at / x % y, at / x / y])
}

fn threads_know_their_place_in_three_dimensions() -> Outcome {
    enter(0)?;
    let (grid, block) = ([2, 3, 4], [5, 3, 2]);
    let (threads, blocks) = (Memory::new(720 * 12)?, Memory::new(720 * 12)?);
    let arguments = [arg(&threads.0), arg(&blocks.0)];
    let code =
        Module::build(SOURCE)?.try_launch("indices", (grid, block, 0), null_mut(), &arguments)?;
    assert_eq!(code, CUresult::CUDA_SUCCESS);
    let wanted: (Vec<_>, Vec<_>) = positions(grid)
        .flat_map(|at| positions(block).map(move |thread| (thread, at)))
        .unzip();
    assert_eq!((threads.values(720)?, blocks.values(720)?), wanted);
    Ok(())
}

fn shuffles_votes_and_barriers_exchange_values() -> Outcome {
    enter(0)?;
    let results = Memory::new(64 * 12 * 4)?;
    Module::build(SOURCE)?.launch("exchange", 1, 64, null_mut(), &[arg(&results.0)])?;
    for (me, got) in (0u32..).zip(results.values::<[u32; 12]>(64)?) {
        let (warp, lane) = (me & 32, me % 32);
        let wanted = [
            me / 8 * 8 + 3,
            if me % 16 < 2 { me } else { me - 2 },
            if lane < 27 { me + 5 } else { me },
            me ^ 6,
            (0..32)
                .filter(|lane| (warp + lane) % 3 == 0)
                .map(|lane| 1 << lane)
                .sum(),
            u32::from(warp == 0),
            u32::from(warp == 32),
            if me % 2 == 1 { 0xAAAA_AAAA } else { warp + 30 },
            0xF << (lane / 4 * 4),
            13,
            0,
            1,
        ];
        assert_eq!(got, wanted, "thread {me}");
    }
    Ok(())
}

fn atomics_lose_no_update() -> Outcome {
    enter(0)?;
    let (words, wide) = (Memory::from(&[0u32; 8])?, Memory::from(&[1u64])?);
    Module::build(SOURCE)?.launch(
        "atomics",
        3,
        100,
        null_mut(),
        &[arg(&words.0), arg(&wide.0)],
    )?;
    let squares = (0..300).fold(0, |all, me| all ^ (me * me));
    assert_eq!(
        words.values::<i32>(8)?,
        [299 * 150, -300, -294, 299, 0xFFFFF, squares, 300 % 7, 600]
    );
    assert_eq!(wide.values::<u64>(1)?, [(300 << 32) + 1]);
    Ok(())
}

fn shared_memory_past_48_kib_needs_opting_in_with_static_bytes_counted() -> Outcome {
    enter(0)?;
    let (module, values) = (Module::build(SOURCE)?, (0..12 << 10).collect::<Vec<u32>>());
    let (function, words) = (module.function("reverse")?, Memory::from(&values)?);
    let attribute = |which| get!(cuFuncGetAttribute_v2020(which, function));
    let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    assert_eq!(
        attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
        1024
    );
    assert_eq!(attribute(limit)?, 47 << 10);

    let arguments = [arg(&words.0), arg(&(12u32 << 10))];
    let launch = || {
        module.try_launch(
            "reverse",
            ([1, 1, 1], [256, 1, 1], 48 << 10),
            null_mut(),
            &arguments,
        )
    };
    assert_eq!(launch()?, CUresult::CUDA_ERROR_INVALID_VALUE);
    call!(cuFuncSetAttribute_v9000(function, limit, 48 << 10))?;
    assert_eq!(launch()?, CUresult::CUDA_SUCCESS);
    assert!(
        words
            .values::<u32>(values.len())?
            .iter()
            .eq(values.iter().rev())
    );
    Ok(())
}
