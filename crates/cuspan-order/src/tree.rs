//! An interval tree: finds the entries that overlap a range, in logarithmic time for each.
//!
//! It is a treap whose nodes lie in one vector, so a small tree needs no heap and a steady one allocates nothing.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use smallvec::SmallVec;

use crate::range::Range;

const NONE: u32 = u32::MAX;
/// An empty tree gives its vector back if that has room for more nodes than this.
const MOST_SPARE_NODES: usize = 64;

/// Entries are ordered by range, then by tag. Equal ones may repeat.
pub(crate) struct Entry<T, V> {
    pub(crate) range: Range,
    pub(crate) tag: T,
    /// At least 1. A search can skip the entries up to a version.
    pub(crate) version: u64,
    pub(crate) value: V,
}

struct Node<T, V> {
    /// The value is `None` in a vacant node, whose first child is the next vacant one.
    entry: Entry<T, Option<V>>,
    children: [u32; 2],
    /// The highest end and the highest version in the subtree.
    end: usize,
    version: u64,
}

pub(crate) struct Tree<T, V> {
    nodes: SmallVec<[Node<T, V>; 2]>,
    root: u32,
    vacant: u32,
    len: usize,
}

impl<T, V> Default for Tree<T, V> {
    #[inline]
    fn default() -> Self {
        Self {
            nodes: SmallVec::new(),
            root: NONE,
            vacant: NONE,
            len: 0,
        }
    }
}

/// A node's priority is a hash of its place, which has nothing to do with its range.
fn priority(at: u32) -> u64 {
    let mixed = u64::from(at)
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

impl<T: Copy + Ord, V> Tree<T, V> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Whether an entry ends after this byte.
    #[inline]
    pub(crate) fn reaches_past(&self, at: usize) -> bool {
        self.nodes
            .get(self.root as usize)
            .is_some_and(|root| root.end > at)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, range: Range, tag: T) -> Option<&mut V> {
        let (nodes, mut at) = (self.nodes.as_mut_slice(), self.root as usize);
        loop {
            let node = nodes.get(at)?;
            let own = (node.entry.range, node.entry.tag);
            if (own.0.start == range.start) & (own.0.end == range.end) & (own.1 == tag) {
                return nodes[at].entry.value.as_mut();
            }
            at = node.children[usize::from((range, tag) > own)] as usize;
        }
    }

    pub(crate) fn insert(
        &mut self,
        Entry {
            range,
            tag,
            version,
            value,
        }: Entry<T, V>,
    ) {
        let entry = Entry {
            range,
            tag,
            version,
            value: Some(value),
        };
        let node = Node {
            entry,
            children: [NONE; 2],
            end: range.end,
            version,
        };
        let new = match self.nodes.get_mut(self.vacant as usize) {
            Some(vacant) => std::mem::replace(
                &mut self.vacant,
                std::mem::replace(vacant, node).children[0],
            ),
            None => {
                self.nodes.push(node);
                self.nodes.len() as u32 - 1
            }
        };
        self.root = self.insert_below(self.root, new);
        self.len += 1;
    }

    pub(crate) fn remove(&mut self, range: Range, tag: T) -> Option<Entry<T, V>> {
        let mut found: u32 = NONE;
        self.root = self.remove_below(self.root, (range, tag), &mut found);
        let node = self.nodes.get_mut(found as usize)?;
        node.children[0] = std::mem::replace(&mut self.vacant, found);
        let removed = Entry {
            range,
            tag,
            version: node.entry.version,
            value: node.entry.value.take()?,
        };
        self.len -= 1;
        if self.len == 0 && self.nodes.capacity() > MOST_SPARE_NODES {
            *self = Self::default();
        }
        Some(removed)
    }

    /// Visits the entries that overlap `range` and are newer than `version`, in order, until `visit` breaks.
    #[inline]
    pub(crate) fn search<R>(
        &self,
        range: Range,
        version: u64,
        mut visit: impl FnMut(Range, T, &V) -> ControlFlow<R>,
    ) -> Option<R> {
        self.search_below(self.root, range, version, &mut visit)
            .break_value()
    }

    /// Visits all the entries that overlap `range` and are newer than `version`, in order.
    #[inline]
    pub(crate) fn for_each(&self, range: Range, version: u64, mut visit: impl FnMut(Range, T, &V)) {
        self.search::<()>(range, version, |range, tag, value| {
            visit(range, tag, value);
            ControlFlow::Continue(())
        });
    }

    /// Visits the entries that `range` contains, in order. Those that start before it cost nothing.
    pub(crate) fn for_each_inside(&self, range: Range, mut visit: impl FnMut(Range, T, &V)) {
        self.visit_inside(self.root, range, &mut visit);
    }

    fn visit_inside(&self, mut at: u32, range: Range, visit: &mut impl FnMut(Range, T, &V)) {
        while let Some(Node {
            entry, children, ..
        }) = self.nodes.get(at as usize)
        {
            if entry.range.start >= range.start {
                self.visit_inside(children[0], range, visit);
            }
            if entry.range.start >= range.end {
                break;
            }
            if let Some(value) = entry.value.as_ref().filter(|_| range.contains(entry.range)) {
                visit(entry.range, entry.tag, value);
            }
            at = children[1];
        }
    }

    /// Visits the entries that have exactly this range, in order.
    pub(crate) fn for_each_at(&self, range: Range, mut visit: impl FnMut(T, &V)) {
        self.visit_at(self.root, range, &mut visit);
    }

    fn visit_at(&self, mut at: u32, range: Range, visit: &mut impl FnMut(T, &V)) {
        while let Some(node) = self.nodes.get(at as usize) {
            let entry = &node.entry;
            if entry.range == range
                && let Some(value) = &entry.value
            {
                self.visit_at(node.children[0], range, visit);
                visit(entry.tag, value);
            }
            at = node.children[usize::from(range >= entry.range)];
        }
    }

    /// The entries, in no order.
    pub(crate) fn into_entries(self) -> impl Iterator<Item = Entry<T, V>> {
        self.nodes.into_iter().filter_map(|node| {
            let Entry {
                range,
                tag,
                version,
                value,
            } = node.entry;
            Some(Entry {
                range,
                tag,
                version,
                value: value?,
            })
        })
    }

    fn search_below<R>(
        &self,
        mut at: u32,
        range: Range,
        version: u64,
        visit: &mut impl FnMut(Range, T, &V) -> ControlFlow<R>,
    ) -> ControlFlow<R> {
        while let Some(node) = self.nodes.get(at as usize)
            && node.end > range.start
            && node.version > version
        {
            self.search_below(node.children[0], range, version, visit)?;
            let entry = &node.entry;
            if entry.range.start >= range.end {
                break;
            }
            if let Some(value) = &entry.value
                && entry.version > version
                && entry.range.overlaps(range)
            {
                visit(entry.range, entry.tag, value)?;
            }
            at = node.children[1];
        }
        ControlFlow::Continue(())
    }

    fn key(&self, at: u32) -> (Range, T) {
        let entry = &self.nodes[at as usize].entry;
        (entry.range, entry.tag)
    }

    fn child(&self, at: u32, side: usize) -> u32 {
        self.nodes[at as usize].children[side]
    }

    /// Gives `at` a child, and works out its subtree's figures again. Returns `at`.
    fn link(&mut self, at: u32, side: usize, child: u32) -> u32 {
        let nodes = self.nodes.as_mut_slice();
        nodes[at as usize].children[side] = child;
        let node = &nodes[at as usize];
        let children = node
            .children
            .iter()
            .filter_map(|child| nodes.get(*child as usize));
        let own = (node.entry.range.end, node.entry.version);
        let most = children.fold(own, |most, child| {
            (most.0.max(child.end), most.1.max(child.version))
        });
        (nodes[at as usize].end, nodes[at as usize].version) = most;
        at
    }

    /// This and the next two return the new root of the subtree.
    fn insert_below(&mut self, at: u32, new: u32) -> u32 {
        if at == NONE {
            return new;
        }
        let side = usize::from(self.key(new) > self.key(at));
        let child = self.insert_below(self.child(at, side), new);
        if priority(child) <= priority(at) {
            return self.link(at, side, child);
        }
        self.link(at, side, self.child(child, 1 - side));
        self.link(child, 1 - side, at)
    }

    fn remove_below(&mut self, at: u32, key: (Range, T), found: &mut u32) -> u32 {
        if at == NONE {
            return NONE;
        }
        let order = key.cmp(&self.key(at));
        if order == Ordering::Equal {
            *found = at;
            return self.join(self.child(at, 0), self.child(at, 1));
        }
        let side = usize::from(order == Ordering::Greater);
        let child = self.remove_below(self.child(at, side), key, found);
        self.link(at, side, child)
    }

    fn join(&mut self, left: u32, right: u32) -> u32 {
        if left == NONE || right == NONE {
            return left.min(right);
        }
        if priority(left) > priority(right) {
            let joined = self.join(self.child(left, 1), right);
            self.link(left, 1, joined)
        } else {
            let joined = self.join(left, self.child(right, 0));
            self.link(right, 0, joined)
        }
    }
}
