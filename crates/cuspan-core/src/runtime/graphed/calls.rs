//! Some driver calls as plain data, and making nodes of them. Captures use both too.

use std::ffi::c_void;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use cuspan_order::part::{StepAccess, Steps};

use super::library::Recording;
use super::releases_so_far;
use crate::driver::declare::{self, Declaration, Kind};
use crate::driver::{self, Attribute, Function, Geometry, NodeLaunch, NodeWork};
use crate::runtime::Use;
use crate::runtime::order::Named;

/// No memory has an address with this bit, so a token or a link can stand at one.
const NOT_MEMORY: u64 = 1 << 63;

/// What a node does, as far as that cannot be patched.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Identity {
    /// The kernel with this id. Unlike its handle, the id is never that of an earlier kernel.
    Kernel(u64),
    /// The kernel of another library with this handle.
    LibraryKernel(usize),
    Copy {
        to_host: bool,
        from_host: bool,
    },
    Fill {
        word_size: u8,
    },
}

/// A call's share of the structure of its part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub(super) identity: Identity,
    /// Its stream's place among the group's members.
    pub(super) member: u32,
    /// Where its attributes end in the part's list.
    attributes_end: u32,
    /// The calls that it follows whatever its accesses.
    pub(super) floor: Steps,
}

/// What can be patched.
#[derive(Clone)]
struct Call {
    /// A launch of our own has no pointers yet. Its arguments are in the part's lists.
    work: NodeWork,
    /// Two calls that look alike are the same only if this is equal too.
    version: u64,
    /// Its entries in the part's `arguments` and `words`.
    arguments: Range<u32>,
    words: Range<u32>,
}

/// What a call names, for a driver that checks it.
#[derive(Clone, PartialEq)]
struct Declared {
    call: usize,
    /// It counts from 1, and is 0 for memory that is no argument of a launch.
    argument: u32,
    named: Named<'static>,
}

/// The calls of one part, in order. The lists keep their memory from one part to the next.
#[derive(Default)]
pub(crate) struct Calls {
    pub(super) shapes: Vec<Shape>,
    pub(super) accesses: Vec<StepAccess>,
    attributes: Vec<Attribute>,
    calls: Vec<Call>,
    /// For each argument, its first word, counted from its call's first.
    arguments: Vec<u32>,
    words: Vec<u64>,
    declared: Vec<Declared>,
    /// What the calls of other libraries point into.
    recordings: Vec<Arc<Recording>>,
}

/// Where a node goes in its graph.
#[derive(Clone, Copy)]
pub(in crate::runtime) struct NodePlace<'a> {
    pub(in crate::runtime) context: driver::Context,
    pub(in crate::runtime) parents: &'a [driver::Node],
    /// Whether it is a dependent launch of its parents, which are all kernels of its context.
    pub(in crate::runtime) starts_early: bool,
    /// That of its stream, if a kernel needs it.
    pub(in crate::runtime) priority: Option<i32>,
}

fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Calls {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(in crate::runtime) fn clear(&mut self) {
        self.shapes.clear();
        self.accesses.clear();
        self.attributes.clear();
        self.calls.clear();
        self.arguments.clear();
        self.words.clear();
        self.declared.clear();
        self.recordings.clear();
    }

    /// Adds a call. Its member, its floor and its accesses are filled in by [`place`](Self::place).
    #[inline]
    fn push(&mut self, identity: Identity, work: NodeWork, version: u64) {
        self.shapes.push(Shape {
            identity,
            member: 0,
            attributes_end: self.attributes.len() as u32,
            floor: 0,
        });
        let arguments = self.arguments.len() as u32;
        let words = self.words.len() as u32;
        self.calls.push(Call {
            work,
            version,
            arguments: arguments..arguments,
            words: words..words,
        });
    }

    /// Adds a launch of a kernel of our own, whose arguments come next.
    #[inline]
    pub(crate) fn add_launch(&mut self, id: u64, function: Function, geometry: Geometry) {
        let launch = NodeLaunch {
            function,
            geometry,
            values: ptr::null_mut(),
            extra: ptr::null_mut(),
        };
        self.push(Identity::Kernel(id), NodeWork::Launch(launch), 0);
    }

    /// Adds a copy or a fill, or a launch that points into a recording.
    pub(crate) fn add(&mut self, work: NodeWork) {
        let identity = match work {
            NodeWork::Launch(launch) => Identity::LibraryKernel(launch.function.raw().addr()),
            NodeWork::Copy { target, source, .. } => Identity::Copy {
                to_host: target.on_host,
                from_host: source.on_host,
            },
            NodeWork::Fill { word, .. } => Identity::Fill {
                word_size: word.size() as u8,
            },
        };
        self.push(identity, work, releases_so_far());
    }

    /// Adds the calls that another library has made.
    pub(super) fn add_recording(&mut self, recording: &Arc<Recording>, uses: &[Use<'_>]) {
        for (work, attributes) in &recording.chain {
            self.add(*work);
            if let (NodeWork::Launch(_), Some(call)) = (work, self.calls.last_mut()) {
                // A later recording may get the same pointers.
                call.version = recording.id;
            }
            for attribute in attributes {
                self.add_attribute(*attribute);
            }
            self.declare_uses(uses);
        }
        self.recordings.push(recording.clone());
    }

    /// Tells a driver that checks accesses what the latest call touches, where no argument says so.
    pub(crate) fn declare_uses(&mut self, uses: &[Use<'_>]) {
        if declare::is_wanted() {
            for used in uses {
                used.for_each_named(&mut |named| self.declare(0, named));
            }
        }
    }

    /// Gives the latest call an attribute.
    pub(crate) fn add_attribute(&mut self, attribute: Attribute) {
        self.attributes.push(attribute);
        if let Some(shape) = self.shapes.last_mut() {
            shape.attributes_end += 1;
        }
    }

    /// Gives the latest launch its next argument.
    ///
    /// # Safety
    /// `value` must be valid for reading `size` bytes, which need not be initialised.
    #[inline(always)]
    pub(crate) unsafe fn add_argument(&mut self, value: *const u8, size: usize) {
        let Some(call) = self.calls.last_mut() else {
            return;
        };
        let first = self.words.len();
        let count = size.div_ceil(size_of::<u64>());
        self.words.resize(first + count, 0);
        let room: *mut u8 = self.words[first..].as_mut_ptr().cast();
        // SAFETY: the caller's promise, and the new words have room for the bytes.
        unsafe { room.copy_from_nonoverlapping(value, size) };
        // A struct's padding is uninitialised, and the words are compared. The compiler must take
        // it that this has written them.
        // SAFETY: it is only a comment.
        unsafe { std::arch::asm!("/* {0} */", in(reg) room, options(nostack, preserves_flags)) };
        self.arguments.push(first as u32 - call.words.start);
        call.arguments.end += 1;
        call.words.end += count as u32;
    }

    /// Notes what the latest call names, for a driver that checks it.
    pub(crate) fn declare(&mut self, argument: u32, named: Named<'_>) {
        self.declared.push(Declared {
            call: self.calls.len() - 1,
            argument,
            named: named.into_owned(),
        });
    }

    /// Says on which stream a call is, what it follows in any case, and what it uses.
    #[inline]
    pub(super) fn place(&mut self, index: usize, member: usize, floor: Steps, uses: &[Use<'_>]) {
        self.shapes[index].member = member as u32;
        self.shapes[index].floor = floor;
        for used in uses {
            // The ranges that the work touches are named besides, or else it is a barrier.
            if used.range.is_kept() {
                continue;
            }
            let (start, end) = match used.memory() {
                Some(block) => (
                    block.address() + used.range.start as u64,
                    block.address() + used.range.end.min(block.bytes) as u64,
                ),
                None => {
                    let place = NOT_MEMORY | ptr::from_ref(used.tracker).addr() as u64;
                    (place, place + 1)
                }
            };
            self.accesses.push(StepAccess {
                start,
                end,
                step: index as u32,
                access: used.access,
            });
        }
    }

    /// Moves all of `other` to the end. Its members come after `members` others.
    pub(super) fn append(&mut self, other: &mut Self, members: usize) {
        let steps = self.len();
        for shape in &other.shapes {
            self.shapes.push(Shape {
                identity: shape.identity,
                member: shape.member + members as u32,
                attributes_end: shape.attributes_end + self.attributes.len() as u32,
                floor: shape.floor << steps,
            });
        }
        let shifted =
            |range: &Range<u32>, by: usize| range.start + by as u32..range.end + by as u32;
        for call in &other.calls {
            self.calls.push(Call {
                arguments: shifted(&call.arguments, self.arguments.len()),
                words: shifted(&call.words, self.words.len()),
                ..*call
            });
        }
        for access in &mut other.accesses {
            access.step += steps as u32;
        }
        for declared in &mut other.declared {
            declared.call += steps;
        }
        self.accesses.append(&mut other.accesses);
        self.attributes.append(&mut other.attributes);
        self.arguments.append(&mut other.arguments);
        self.words.append(&mut other.words);
        self.declared.append(&mut other.declared);
        self.recordings.append(&mut other.recordings);
        other.clear();
    }

    /// Becomes a copy that can only be compared: it does not keep the recordings.
    pub(super) fn remember(&mut self, other: &Self) {
        self.shapes.clone_from(&other.shapes);
        self.accesses.clone_from(&other.accesses);
        self.attributes.clone_from(&other.attributes);
        self.calls.clone_from(&other.calls);
        self.arguments.clone_from(&other.arguments);
        self.words.clone_from(&other.words);
        self.declared.clone_from(&other.declared);
    }

    pub(super) fn hash_structure(&self, hasher: &mut impl Hasher) {
        self.shapes.hash(hasher);
        self.attributes.hash(hasher);
    }

    /// Whether the two have the same structure, but for the edges that come from their accesses.
    pub(super) fn is_shaped_like(&self, other: &Self) -> bool {
        self.shapes == other.shapes && self.attributes == other.attributes
    }

    /// Whether a call needs no patch, for two parts of one structure.
    #[inline]
    pub(super) fn has_same_call(&self, other: &Self, index: usize) -> bool {
        let ours = &self.calls[index];
        let theirs = &other.calls[index];
        ours.work == theirs.work
            && ours.version == theirs.version
            && self.words[span(&ours.words)] == other.words[span(&theirs.words)]
            && (self.declared.is_empty() || self.names_the_same(other, index))
    }

    fn names_the_same(&self, other: &Self, index: usize) -> bool {
        self.declared_by(index).eq(other.declared_by(index))
    }

    fn declared_by(&self, index: usize) -> impl Iterator<Item = &Declared> {
        self.declared.iter().filter(move |it| it.call == index)
    }

    pub(in crate::runtime) fn attributes(&self, index: usize) -> &[Attribute] {
        let start = match index {
            0 => 0,
            _ => self.shapes[index - 1].attributes_end,
        };
        &self.attributes[span(&(start..self.shapes[index].attributes_end))]
    }

    pub(super) fn is_launch(&self, index: usize) -> bool {
        matches!(self.calls[index].work, NodeWork::Launch(_))
    }

    pub(in crate::runtime) fn is_dependent(&self, index: usize) -> bool {
        self.attributes(index).iter().any(Attribute::is_dependent)
    }

    /// Makes a node of a call. The node's context is current, and the call has been declared.
    ///
    /// # Safety
    /// The call must be sound wherever the graph is launched, and the parents must be of that graph.
    pub(in crate::runtime) unsafe fn add_node(
        &self,
        index: usize,
        graph: &mut driver::Graph,
        place: NodePlace<'_>,
    ) -> driver::Status<driver::Node> {
        let plain_parents: &[driver::Node] = if place.starts_early {
            &[]
        } else {
            place.parents
        };
        // SAFETY: the caller's promise.
        let node = self.with_undeclared_work(index, |work| unsafe {
            graph.add(work, place.context, plain_parents)
        })?;
        if place.starts_early {
            graph.add_dependent_edges(place.parents, node)?;
        }
        // The launch's own priority comes later, and so wins.
        if let Some(priority) = place.priority.filter(|_| self.is_launch(index)) {
            graph.set_attribute(node, &Attribute::priority(priority))?;
        }
        for attribute in self.attributes(index) {
            if !attribute.is_dependent() {
                graph.set_attribute(node, attribute)?;
            }
        }
        Ok(node)
    }

    /// Lends a call to `give`, in the form that the driver takes.
    pub(super) fn with_work<R>(&self, index: usize, give: impl FnOnce(&NodeWork) -> R) -> R {
        let _declared: Option<Declaration> = self.begin_declaration(index);
        self.with_undeclared_work(index, give)
    }

    fn is_our_kernel(&self, index: usize) -> bool {
        matches!(self.shapes[index].identity, Identity::Kernel(_))
    }

    fn with_undeclared_work<R>(&self, index: usize, give: impl FnOnce(&NodeWork) -> R) -> R {
        let call = &self.calls[index];
        let (NodeWork::Launch(launch), true) = (call.work, self.is_our_kernel(index)) else {
            return give(&call.work);
        };
        let words = self.words[span(&call.words)].as_ptr();
        let mut pointers = smallvec::SmallVec::<[*mut c_void; 32]>::new();
        for first in &self.arguments[span(&call.arguments)] {
            pointers.push(words.wrapping_add(*first as usize).cast_mut().cast());
        }
        give(&NodeWork::Launch(NodeLaunch {
            values: pointers.as_mut_ptr(),
            ..launch
        }))
    }

    /// Tells a driver that checks it what a call names.
    #[inline]
    pub(super) fn begin_declaration(&self, index: usize) -> Option<Declaration> {
        if !declare::is_wanted() {
            return None;
        }
        let declaration = Declaration::begin()?;
        if self.is_our_kernel(index) {
            declaration.mark(Kind::KERNEL);
        }
        for Declared {
            argument, named, ..
        } in self.declared_by(index)
        {
            named.declare(&declaration, *argument);
        }
        Some(declaration)
    }
}
