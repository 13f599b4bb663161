//! Peer access: who may touch whose memory.

use std::collections::BTreeSet;
use std::ops::Range;

use cuspan_sys::driver::{CUdevice_P2PAttribute as Attribute, CUresult};

use super::{Handle, Sim};
use crate::api::Out;
use crate::code::{self, Answer, require};
use crate::machine::Links;
use crate::memory::{Allocation, Kind};

impl Sim {
    /// Whether `memory` is on another GPU than `context`, which was granted access to these bytes of it before operation
    /// `number`.
    pub(crate) fn is_granted(
        &self,
        context: Handle,
        memory: &Allocation,
        bytes: &Range<usize>,
        number: u64,
    ) -> bool {
        let Some(accessor) = self.contexts.get(&context) else {
            return false;
        };
        let since = match memory.kind {
            Kind::Pooled(pool) => self
                .pools
                .get(&pool)
                .and_then(|pool| pool.grants.get(&accessor.gpu)),
            Kind::Plain | Kind::Global => accessor.peers.get(&memory.context),
            Kind::Reserved => {
                return accessor.gpu != memory.gpu
                    && memory.has(bytes.start, bytes.len(), accessor.gpu, number);
            }
            _ => None,
        };
        since.is_some_and(|since| *since < number)
    }

    pub(crate) fn can_reach(
        &self,
        context: Handle,
        memory: &Allocation,
        bytes: &Range<usize>,
        number: u64,
    ) -> bool {
        !memory.kind.is_on_gpu()
            || self
                .contexts
                .get(&context)
                .is_some_and(|accessor| accessor.gpu == memory.gpu)
            || self.is_granted(context, memory, bytes, number)
    }

    /// The contexts that may access this one's plain memory, or whose memory it may access.
    pub(super) fn linked_with(&self, context: Handle) -> Vec<Handle> {
        let reaches = |from: &Handle, to: &Handle| {
            self.contexts
                .get(from)
                .is_some_and(|it| it.peers.contains_key(to))
        };
        self.contexts
            .keys()
            .filter(|other| reaches(other, &context) || reaches(&context, other))
            .copied()
            .collect()
    }

    /// A link counts against both its ends, whichever way it was granted, for a context or a pool.
    pub(super) fn require_room_for_link(&self, a: usize, b: usize) -> Answer {
        self.machine
            .peer_error
            .map_or(Ok(()), |code| Err(CUresult(code)))?;
        let gpu_of = |context| self.contexts.get(context).map(|context| context.gpu);
        let of_contexts = (self.contexts.values()).flat_map(|context| {
            context
                .peers
                .keys()
                .filter_map(gpu_of)
                .map(|owner| (context.gpu, owner))
        });
        let of_pools = self
            .pools
            .values()
            .flat_map(|pool| pool.grants.keys().map(|gpu| (*gpu, pool.gpu)));
        let links: BTreeSet<_> = of_contexts
            .chain(of_pools)
            .chain([(a, b)])
            .flat_map(|(a, b)| [(a, b), (b, a)])
            .collect();
        let fits = |gpu| links.range((gpu, 0)..(gpu + 1, 0)).count() <= self.machine.max_peers();
        require(fits(a) && fits(b), code::TOO_MANY_PEERS)
    }
}

pub(crate) fn can_access(sim: &mut Sim, out: Out<i32>, accessor: i32, owner: i32) -> Answer {
    out.set(
        sim.machine
            .can_peer(sim.gpu(accessor)?, sim.gpu(owner)?)
            .into(),
    )
}

pub(crate) fn attribute(
    sim: &mut Sim,
    out: Out<i32>,
    which: Attribute,
    accessor: i32,
    owner: i32,
) -> Answer {
    require(accessor != owner, code::INVALID_DEVICE)?;
    let capable = sim.machine.can_peer(sim.gpu(accessor)?, sim.gpu(owner)?);
    let nvlink = sim.machine.links == Links::Nvlink;
    out.set(match which {
        Attribute::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK => 0,
        Attribute::CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED
        | Attribute::CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED => capable.into(),
        Attribute::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED => nvlink.into(),
        _ => return Err(code::INVALID_VALUE),
    })
}

pub(crate) fn enable(sim: &mut Sim, owner: Handle, flags: u32) -> Answer {
    let (accessor, gpu) = sim.current()?;
    require(flags == 0, code::INVALID_VALUE)?;
    let owner_gpu = sim.context(owner)?.gpu;
    require(
        sim.machine.can_peer(gpu, owner_gpu),
        code::PEER_ACCESS_UNSUPPORTED,
    )?;
    require(
        !sim.context(accessor)?.peers.contains_key(&owner),
        code::PEER_ACCESS_ALREADY_ENABLED,
    )?;
    sim.require_room_for_link(gpu, owner_gpu)?;
    let now = sim.engine.now;
    sim.context(accessor)?.peers.insert(owner, now);
    Ok(())
}

pub(crate) fn disable(sim: &mut Sim, owner: Handle) -> Answer {
    let (accessor, _) = sim.current()?;
    sim.context(owner)?;
    require(
        sim.context(accessor)?.peers.remove(&owner).is_some(),
        code::PEER_ACCESS_NOT_ENABLED,
    )
}
