//! Taking the parallel branches out of a graph.

use std::collections::HashMap;

use cuspan_sys::driver::{CUgraphNode, CUgraphNodeType};

use super::{Graph, Node, Status};

impl Graph {
    /// Adds the edges that make its nodes run one at a time, inside its children too.
    pub(crate) fn make_chain(&mut self) -> Status {
        let nodes = self.nodes()?;
        let mut dependencies: HashMap<CUgraphNode, Vec<Node>> = HashMap::new();
        let mut dependents: HashMap<CUgraphNode, Vec<Node>> = HashMap::new();
        let mut ready: Vec<Node> = Vec::new();
        for node in nodes {
            if node.kind()? == CUgraphNodeType::CU_GRAPH_NODE_TYPE_GRAPH {
                node.child()?.make_chain()?;
            }
            let earlier = node.dependencies()?;
            for other in &earlier {
                dependents.entry(other.raw()).or_default().push(node);
            }
            if earlier.is_empty() {
                ready.push(node);
            }
            dependencies.insert(node.raw(), earlier);
        }

        // A topological sort, which joins each node to the one before it.
        let mut placed_dependencies: HashMap<CUgraphNode, usize> = HashMap::new();
        let mut previous: Option<Node> = None;
        while let Some(node) = ready.pop() {
            if let Some(previous) = previous
                && !dependencies[&node.raw()].contains(&previous)
            {
                self.add_edges(&[previous], node)?;
            }
            previous = Some(node);
            for later in dependents.remove(&node.raw()).unwrap_or_default() {
                let placed = placed_dependencies.entry(later.raw()).or_default();
                *placed += 1;
                if *placed == dependencies[&later.raw()].len() {
                    ready.push(later);
                }
            }
        }
        Ok(())
    }
}
