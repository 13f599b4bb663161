//! What each operation computes.

use std::ptr::null_mut;

use half::{bf16, f16};

use super::ranks::{INT, OK, Op, Rank, SUM, Type, connected, fresh, group, together};
use crate::cuda::{Memory, Result, begin_capture, end_capture, enter, read};
use crate::harness::{Outcome, sim};

tests! {
    each_collective_gives_each_rank_its_part: sim("isolated:3"),
    each_collective_works_in_place: sim("nvlink:3"),
    sends_meet_receives_in_their_order: sim("nvlink:2"),
    integers_wrap_and_keep_their_signs: sim("nvlink:2"),
    floats_round_to_their_type: sim("nvlink:2"),
    fp8_rounds_to_even_and_saturates: sim("nvlink:2"),
    a_replay_meets_other_replays_and_plain_calls: sim("nvlink:2"),
}

/// Runs a call on three new ranks, and checks how each one's target starts.
#[track_caller]
fn check(
    call: impl Fn(&Rank) -> super::ranks::Code,
    in_source: bool,
    expected: [&[i32]; 3],
) -> Result {
    let ranks: [Rank; 3] = fresh()?;
    assert_eq!(together(&ranks, call), OK);
    for (rank, expected) in ranks.iter().zip(expected) {
        let memory: &Memory = if in_source {
            &rank.source
        } else {
            &rank.target
        };
        assert_eq!(
            read::<i32>(rank.stream, memory.0, expected.len())?,
            expected,
            "rank {}",
            rank.index
        );
    }
    Ok(())
}

fn each_collective_gives_each_rank_its_part() -> Outcome {
    let only = |it: &Rank, at| if it.index == 1 { at } else { null_mut() };
    let all: &[i32] = &[1, 2, 101, 102, 201, 202, 0];
    check(|it| it.sum(2), false, [&[303, 306, 0]; 3])?;
    check(
        |it| on!(it, ncclReduce(it.from(), only(it, it.to()), 2, INT, SUM, 1)),
        false,
        [&[0], &[303, 306, 0], &[0]],
    )?;
    check(
        |it| on!(it, ncclReduceScatter(it.from(), it.to(), 2, INT, SUM)),
        false,
        [&[303, 306, 0], &[309, 312, 0], &[315, 318, 0]],
    )?;
    check(
        |it| on!(it, ncclBroadcast(only(it, it.from()), it.to(), 2, INT, 1)),
        false,
        [&[101, 102, 0]; 3],
    )?;
    check(
        |it| on!(it, ncclAllGather(it.from(), it.to(), 2, INT)),
        false,
        [all; 3],
    )?;
    check(
        |it| on!(it, ncclGather(it.from(), only(it, it.to()), 2, INT, 1)),
        false,
        [&[0], all, &[0]],
    )?;
    check(
        |it| on!(it, ncclScatter(only(it, it.from()), it.to(), 2, INT, 1)),
        false,
        [&[101, 102, 0], &[103, 104, 0], &[105, 106, 0]],
    )?;
    check(
        |it| on!(it, ncclAlltoAll(it.from(), it.to(), 1, INT)),
        false,
        [&[1, 101, 201, 0], &[2, 102, 202, 0], &[3, 103, 203, 0]],
    )
}

fn each_collective_works_in_place() -> Outcome {
    let own = |it: &Rank| it.from().wrapping_byte_add(4 * it.index);
    check(
        |it| on!(it, ncclAllReduce(it.from(), it.from(), 2, INT, Op::ncclMax)),
        true,
        [&[201, 202]; 3],
    )?;
    check(
        |it| on!(it, ncclReduce(it.from(), it.from(), 1, INT, SUM, 2)),
        true,
        [&[1], &[101], &[303, 202]],
    )?;
    check(
        |it| on!(it, ncclReduceScatter(it.from(), own(it), 1, INT, SUM)),
        true,
        [&[303, 2, 3], &[101, 306, 103], &[201, 202, 309]],
    )?;
    check(
        |it| on!(it, ncclBcast(it.from(), 1, INT, 2)),
        true,
        [&[201, 2], &[201, 102], &[201, 202]],
    )?;
    check(
        |it| on!(it, ncclAllGather(own(it), it.from(), 1, INT)),
        true,
        [&[1, 102, 203]; 3],
    )?;
    check(
        |it| on!(it, ncclGather(own(it), it.from(), 1, INT, 0)),
        true,
        [&[1, 102, 203], &[101], &[201]],
    )?;
    check(
        |it| on!(it, ncclScatter(it.from(), own(it), 1, INT, 0)),
        true,
        [&[1, 2, 3], &[101, 2], &[201, 202, 3]],
    )
}

fn sends_meet_receives_in_their_order() -> Outcome {
    let [a, b] = connected()?;
    assert_eq!(on!(a, ncclSend(a.from(), 1, INT, 1)), OK);
    assert_eq!(
        on!(a, ncclSend(a.from().wrapping_byte_add(16), 2, INT, 1)),
        OK
    );
    let ended = group(|| {
        assert_eq!(
            group(|| assert_eq!(on!(b, ncclRecv(b.to(), 1, INT, 0)), OK)),
            OK
        );
        assert_eq!(on!(b, ncclRecv(b.to().wrapping_byte_add(4), 2, INT, 0)), OK);
        assert_eq!(
            on!(b, ncclRecv(b.to().wrapping_byte_add(12), 1, INT, 1)),
            OK
        );
        assert_eq!(on!(b, ncclSend(b.from(), 1, INT, 1)), OK);
    });
    assert_eq!((ended, b.result(5)?), (OK, vec![1, 5, 6, 101, 0]));
    Ok(())
}

/// The sum, product, maximum, minimum and average of one value on each of two ranks.
fn reduced<T: Copy + Default>(of: Type, values: [T; 2]) -> Result<[T; 5]> {
    let (ranks, mut results): ([Rank; 2], [T; 5]) = (fresh()?, Default::default());
    let upload = |gpu: usize| enter(gpu as i32).and_then(|_| Memory::from(&[values[gpu]]));
    let sources: [Memory; 2] = [upload(0)?, upload(1)?];
    for (by, result) in (0..).zip(&mut results) {
        assert_eq!(
            together(&ranks, |it| on!(
                it,
                ncclAllReduce(sources[it.index].0 as _, it.to(), 1, of, Op(by))
            )),
            OK
        );
        ranks[0].result(1)?;
        *result = read(ranks[1].stream, ranks[1].target.0, 1)?[0];
    }
    Ok(results)
}

fn integers_wrap_and_keep_their_signs() -> Outcome {
    assert_eq!(
        reduced(Type::ncclInt8, [-100i8, 3])?,
        [-97, -44, 3, -100, -48]
    );
    assert_eq!(
        reduced(Type::ncclUint8, [200u8, 100])?,
        [44, 32, 200, 100, 22]
    );
    assert_eq!(reduced(Type::ncclInt32, [-7i32, 2])?, [-5, -14, 2, -7, -2]);
    assert_eq!(
        reduced(Type::ncclUint32, [u32::MAX, 5])?,
        [4, u32::MAX - 4, u32::MAX, 5, 2]
    );
    assert_eq!(
        reduced(Type::ncclInt64, [i64::MAX, -1])?,
        [i64::MAX - 1, -i64::MAX, i64::MAX, -1, i64::MAX / 2]
    );
    assert_eq!(
        reduced(Type::ncclUint64, [u64::MAX; 2])?,
        [u64::MAX - 1, 1, u64::MAX, u64::MAX, u64::MAX / 2]
    );
    Ok(())
}

fn floats_round_to_their_type() -> Outcome {
    assert_eq!(
        reduced(Type::ncclFloat64, [0.1f64, -3.0])?,
        [0.1 - 3.0, 0.1 * -3.0, 0.1, -3.0, 0.05 - 1.5]
    );
    assert_eq!(
        reduced(Type::ncclFloat32, [0.1f32, 0.7])?,
        [0.1 + 0.7, 0.1 * 0.7, 0.7, 0.1, 0.05 + 0.35]
    );
    let halves = reduced(Type::ncclFloat16, [2048.0, 1.0].map(f16::from_f32))?;
    assert_eq!(
        halves.map(f16::to_f32),
        [2048.0, 2048.0, 2048.0, 1.0, 1024.0]
    );
    let halves = reduced(Type::ncclBfloat16, [256.0, 3.0].map(bf16::from_f32))?;
    assert_eq!(halves.map(bf16::to_f32), [260.0, 768.0, 256.0, 3.0, 130.0]);
    Ok(())
}

fn fp8_rounds_to_even_and_saturates() -> Outcome {
    // 16 and 3: 19 lies between 18 and 20, and 9.5 between 9 and 10.
    assert_eq!(
        reduced(Type::ncclFloat8e4m3, [0x58u8, 0x44])?,
        [0x5A, 0x64, 0x58, 0x44, 0x52]
    );
    // -448, the least, and -2.
    assert_eq!(
        reduced(Type::ncclFloat8e4m3, [0xFEu8, 0xC0])?,
        [0xFE, 0x7E, 0xC0, 0xFE, 0xF6]
    );
    // 8 and 1: 9 lies between 8 and 10, and 4.5 between 4 and 5.
    assert_eq!(
        reduced(Type::ncclFloat8e5m2, [0x48u8, 0x3C])?,
        [0x48, 0x48, 0x48, 0x3C, 0x44]
    );
    // 57344, the greatest.
    assert_eq!(reduced(Type::ncclFloat8e5m2, [0x7Bu8; 2])?, [0x7B; 5]);
    Ok(())
}

fn a_replay_meets_other_replays_and_plain_calls() -> Outcome {
    let ranks: [Rank; 2] = fresh()?;
    let double = |it: &Rank| on!(it, ncclAllReduce(it.from(), it.from(), 1, INT, SUM));
    ranks
        .iter()
        .try_for_each(|rank| begin_capture(rank.stream))?;
    assert_eq!(together(&ranks, double), OK);
    let mut executables = Vec::new();
    for rank in &ranks {
        let graph = end_capture(rank.stream)?;
        executables.push(get!(cuGraphInstantiateWithFlags_v11040(graph, 0))?);
        call!(cuGraphDestroy_v10000(graph))?;
    }
    assert_eq!(read::<i32>(ranks[0].stream, ranks[0].source.0, 1)?, [1]);
    for at in [0, 0, 0, 1, 1] {
        call!(cuGraphLaunch_v10000(executables[at], ranks[at].stream))?;
    }
    assert_eq!(double(&ranks[1]), OK);
    for (rank, executable) in ranks.iter().zip(executables) {
        assert_eq!(read::<i32>(rank.stream, rank.source.0, 1)?, [408]);
        call!(cuGraphExecDestroy_v10000(executable))?;
    }
    Ok(())
}
