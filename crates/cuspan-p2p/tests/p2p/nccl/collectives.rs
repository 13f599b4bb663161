//! Every operation, against values computed on the CPU.

use std::fmt::Debug;

use cuspan_core::half::{bf16, f16};
use cuspan_core::{AsView, AsViewMut, Buffer, Element, Result, Stream};
use cuspan_p2p::nccl::{Communicator, Group, Reducible, Reduction};

use super::ranks::{self, PATIENCE, Ranks, loopback};
use crate::fixture::{Gate, assert_same, variants};
use crate::harness::{Outcome, sim};

tests! {
    two_ranks_agree_with_the_cpu: loopback(),
    four_ranks_agree_with_the_cpu: loopback(),
}

variants! {
    threads_agree_with_the_cpu =>
    two_threads_agree_with_the_cpu: sim("nvlink:2"),
    four_threads_agree_with_the_cpu: sim("pcie:4"),
    threads_without_peer_access_agree_with_the_cpu: sim("isolated:4"),
}

fn threads_agree_with_the_cpu() -> Outcome {
    ranks::on_threads(check_everything)
}

fn two_ranks_agree_with_the_cpu() -> Outcome {
    run(2)
}

fn four_ranks_agree_with_the_cpu() -> Outcome {
    run(4)
}

/// One launch of the processes serves all the checks, since it costs more than they do.
fn run(size: usize) -> Outcome {
    let Some(all) = ranks::join(size)? else {
        return Ranks::start(size)?.finish();
    };
    assert_eq!(all.size(), size);
    check_everything(all)
}

fn check_everything(all: Communicator) -> Outcome {
    let rank = Rank {
        me: all.rank(),
        size: all.size(),
        stream: all.device().create_stream()?,
        all,
    };
    rank.reductions()?;
    rank.reductions_to_one_rank_and_to_parts()?;
    rank.number_types()?;
    rank.broadcasts_and_gathers()?;
    rank.sends_and_receives()?;
    rank.all_to_all()?;
    rank.splits()?;
    rank.ordering_by_buffer()?;
    Ok(rank.graph()?)
}

struct Rank {
    all: Communicator,
    stream: Stream,
    me: usize,
    size: usize,
}

/// What a rank contributes. The values are multiples of 4, so that an average is exact.
fn data(rank: usize, len: usize) -> Vec<i32> {
    (0..len)
        .map(|index| 4 * ((rank * 5 + index * 3) % 7 + 1) as i32)
        .collect()
}

impl Rank {
    fn mine(&self, len: usize) -> Result<Buffer<i32>> {
        self.stream.upload(&data(self.me, len))
    }

    fn reduced(&self, len: usize, by: fn(i32, i32) -> i32) -> Vec<i32> {
        let step = |a: Vec<i32>, b: Vec<i32>| a.into_iter().zip(b).map(|(a, b)| by(a, b)).collect();
        (0..self.size)
            .map(|rank| data(rank, len))
            .reduce(step)
            .unwrap_or_default()
    }

    fn sum(&self, len: usize) -> Vec<i32> {
        self.reduced(len, |a, b| a + b)
    }

    fn expect<T: Element + PartialEq + Debug>(
        &self,
        buffer: &Buffer<T>,
        values: &[T],
        what: &str,
    ) -> Result<()> {
        self.all.wait(&self.stream, *PATIENCE)?;
        assert_same(&self.stream.download(buffer)?, values, (what, self.me));
        Ok(())
    }

    fn reductions(&self) -> Result<()> {
        let Self {
            all, stream, size, ..
        } = self;
        let (source, mut target) = (self.mine(9)?, stream.zeros::<i32>(9)?);
        for (reduction, expected) in [
            (Reduction::Sum, self.sum(9)),
            (Reduction::Product, self.reduced(9, |a, b| a * b)),
            (Reduction::Min, self.reduced(9, i32::min)),
            (Reduction::Max, self.reduced(9, i32::max)),
            (
                Reduction::Average,
                self.sum(9).iter().map(|sum| sum / *size as i32).collect(),
            ),
        ] {
            all.all_reduce(&mut target, &source, reduction, stream)?;
            self.expect(&target, &expected, &format!("{reduction:?}"))?;
        }
        let mut long = self.mine(100_003)?;
        all.all_reduce_in_place(&mut long, Reduction::Sum, stream)?;
        all.all_reduce_in_place(&mut long.slice_mut(..0)?, Reduction::Sum, stream)?;
        self.expect(&long, &self.sum(100_003), "all-reduce in place")
    }

    fn reductions_to_one_rank_and_to_parts(&self) -> Result<()> {
        let &Self {
            ref all,
            ref stream,
            me,
            size,
        } = self;
        let (len, is_root) = (3 * size, me == 1);
        let (source, mut target) = (self.mine(len)?, stream.zeros::<i32>(len)?);
        all.reduce(
            is_root.then(|| target.as_view_mut()),
            &source,
            Reduction::Sum,
            1,
            stream,
        )?;
        self.expect(
            &target,
            &if is_root { self.sum(len) } else { vec![0; len] },
            "reduce",
        )?;
        let mut both = self.mine(len)?;
        all.reduce_in_place(&mut both, Reduction::Sum, 1, stream)?;
        self.expect(
            &both,
            &if is_root {
                self.sum(len)
            } else {
                data(me, len)
            },
            "reduce in place",
        )?;

        let (mut part, own) = (stream.zeros::<i32>(3)?, 3 * me..3 * me + 3);
        all.reduce_scatter(&mut part, &source, Reduction::Sum, stream)?;
        self.expect(&part, &self.sum(len)[own.clone()], "reduce-scatter")?;
        let (mut both, mut expected) = (self.mine(len)?, data(me, len));
        expected[own.clone()].copy_from_slice(&self.sum(len)[own]);
        all.reduce_scatter_in_place(&mut both, Reduction::Sum, stream)?;
        self.expect(&both, &expected, "reduce-scatter in place")
    }

    /// The least of values of both signs tells signed from unsigned, and the sum tells integers from floats.
    fn number_type<T: Reducible + PartialOrd + Debug>(&self, from: fn(i32) -> T) -> Result<()> {
        let values = |rank: usize| [rank as i32 - 1, 2 - rank as i32, 7].map(from);
        // NCCL reads whole 4-byte words, even past the end of a buffer, which compute-sanitizer reports. So the odd
        // lengths are views of longer buffers.
        let padded = |values: &[T]| [values, &[from(0); 4][values.len()..]].concat();
        let source = self.stream.upload(&padded(&values(self.me)))?;
        let (mut least, mut sum) = (self.stream.zeros::<T>(4)?, self.stream.zeros::<T>(4)?);
        let mut group = Group::new();
        group.all_reduce(
            &self.all,
            least.slice_mut(..3)?,
            source.slice(..3)?,
            Reduction::Min,
            &self.stream,
        )?;
        group.all_reduce(
            &self.all,
            sum.slice_mut(..1)?,
            source.slice(2..3)?,
            Reduction::Sum,
            &self.stream,
        )?;
        group.submit()?;
        let lesser = |a: [T; 3], b: [T; 3]| {
            std::array::from_fn(|at| if b[at] < a[at] { b[at] } else { a[at] })
        };
        self.expect(
            &least,
            &padded(&(1..self.size).map(values).fold(values(0), lesser)),
            std::any::type_name::<T>(),
        )?;
        self.expect(
            &sum,
            &padded(&[from(7 * self.size as i32)]),
            std::any::type_name::<T>(),
        )
    }

    fn number_types(&self) -> Result<()> {
        self.number_type(|n| n as i8)?;
        self.number_type(|n| n as u8)?;
        self.number_type(|n| n)?;
        self.number_type(|n| n as u32)?;
        self.number_type(i64::from)?;
        self.number_type(|n| n as u64)?;
        self.number_type(|n| f16::from_f32(n as f32))?;
        self.number_type(|n| bf16::from_f32(n as f32))?;
        self.number_type(|n| n as f32)?;
        self.number_type(f64::from)
    }

    fn broadcasts_and_gathers(&self) -> Result<()> {
        let &Self {
            ref all,
            ref stream,
            me,
            size,
        } = self;
        let (mut mine, mut target) = (self.mine(5)?, stream.zeros::<i32>(5)?);
        all.broadcast(&mut target, (me == 1).then(|| mine.as_view()), 1, stream)?;
        self.expect(&target, &data(1, 5), "broadcast")?;

        let everyone: Vec<i32> = (0..size).flat_map(|rank| data(rank, 5)).collect();
        let mut gathered = stream.zeros::<i32>(5 * size)?;
        all.all_gather(&mut gathered, &mine, stream)?;
        self.expect(&gathered, &everyone, "all-gather")?;
        stream.fill(&mut gathered, 0)?;
        stream.copy(&mut gathered.slice_mut(5 * me..5 * me + 5)?, &mine)?;
        // Data that is only moved need not be a number.
        all.all_gather_in_place(&mut gathered.cast_mut::<[u16; 2]>()?, stream)?;
        self.expect(&gathered, &everyone, "all-gather in place")?;

        all.broadcast_in_place(&mut mine, 0, stream)?;
        self.expect(&mine, &data(0, 5), "broadcast in place")
    }

    fn sends_and_receives(&self) -> Result<()> {
        let &Self {
            ref all,
            ref stream,
            me,
            size,
        } = self;
        let (mine, mut received) = (self.mine(6)?, stream.zeros::<i32>(6)?);
        let (next, previous) = ((me + 1) % size, (me + size - 1) % size);
        let mut ring = Group::new();
        ring.send(all, &mine, next, stream)?;
        ring.receive(all, &mut received, previous, stream)?;
        ring.submit()?;
        self.expect(&received, &data(previous, 6), "a ring")?;
        stream.fill(&mut received, 0)?;
        if me % 2 == 0 {
            return all.send(&mine, next, stream);
        }
        all.receive(&mut received, previous, stream)?;
        self.expect(&received, &data(previous, 6), "a lone send")
    }

    fn all_to_all(&self) -> Result<()> {
        let &Self {
            ref all,
            ref stream,
            me,
            size,
        } = self;
        let (mine, mut parts) = (self.mine(5 * size)?, stream.zeros::<i32>(5 * size)?);
        let expected: Vec<i32> = (0..size)
            .flat_map(|rank| data(rank, 5 * size)[5 * me..][..5].to_vec())
            .collect();
        all.all_to_all(&mut parts, &mine, stream)?;
        self.expect(&parts, &expected, "all-to-all")?;
        let (graph, ()) = stream.create_graph_builder().capture(|| {
            stream.fill(&mut parts, 0)?;
            all.all_to_all(&mut parts, &mine, stream)
        })?;
        stream.launch_graph(&graph)?;
        self.expect(&parts, &expected, "all-to-all in a graph")
    }

    /// Into the even and the odd ranks, each in reverse, and then into all but rank 0.
    fn splits(&self) -> Result<()> {
        let &Self {
            ref all,
            ref stream,
            me,
            size,
        } = self;
        let half = all
            .split(Some(me as u32 % 2), -(me as i32))?
            .expect("a colour gives a communicator");
        assert_eq!((half.rank(), half.size()), ((size - 1 - me) / 2, size / 2));
        let mut gathered = stream.zeros::<usize>(size / 2)?;
        half.all_gather(&mut gathered, &stream.upload(&[me])?, stream)?;
        half.wait(stream, *PATIENCE)?;
        self.expect(
            &gathered,
            &(0..size)
                .rev()
                .filter(|rank| rank % 2 == me % 2)
                .collect::<Vec<_>>(),
            "a half",
        )?;
        let rest = all.split((me > 0).then_some(7), 0)?;
        assert_eq!(
            rest.map(|rest| (rest.rank(), rest.size())),
            (me > 0).then(|| (me - 1, size - 1))
        );
        Ok(())
    }

    /// The writer is held back, so a collective or a reader that did not wait would see zeros.
    fn ordering_by_buffer(&self) -> Result<()> {
        let Self { all, stream, .. } = self;
        let gpu = all.device();
        let (writer, first, second) = (
            gpu.create_stream()?,
            gpu.create_stream()?,
            gpu.create_stream()?,
        );
        for grouped in [false, true] {
            let (mine, mut result) = (self.mine(18)?, stream.zeros::<i32>(18)?);
            let (mut input, mut output) = (stream.zeros::<i32>(18)?, stream.zeros::<i32>(18)?);
            all.wait(stream, *PATIENCE)?;
            let gate = (!crate::harness::sanitized())
                .then(|| Gate::close(&writer))
                .transpose()
                .expect("a gate closes");
            writer.copy(&mut input, &mine)?;
            if grouped {
                let (mut front, mut back) = output.split_at_mut(9)?;
                let (sources, mut group) = ([input.slice(..9)?, input.slice(9..)?], Group::new());
                group.all_reduce(all, &mut front, sources[0], Reduction::Sum, &first)?;
                group.all_reduce(all, &mut back, sources[1], Reduction::Sum, &second)?;
                group.submit()?;
            } else {
                all.all_reduce(&mut output, &input, Reduction::Sum, &first)?;
            }
            stream.copy(&mut result, &output)?;
            stream.fill(&mut input, -1)?;
            drop((gate, input, output));
            self.expect(
                &result,
                &self.sum(18),
                if grouped {
                    "ordering in a group"
                } else {
                    "ordering"
                },
            )?;
        }
        Ok(())
    }

    fn graph(&self) -> Result<()> {
        let Self {
            all, stream, size, ..
        } = self;
        let mut values = self.mine(9)?;
        let (graph, ()) = stream
            .create_graph_builder()
            .capture(|| all.all_reduce_in_place(&mut values, Reduction::Sum, stream))?;
        (0..3).try_for_each(|_| stream.launch_graph(&graph))?;
        let expected: Vec<i32> = self
            .sum(9)
            .iter()
            .map(|sum| sum * (size * size) as i32)
            .collect();
        self.expect(&values, &expected, "a graph")
    }
}
