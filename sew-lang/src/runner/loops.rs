//! Finds the nodes that repeat an ancestor, without walking up the whole path for each.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{Graph, NodeId};
use crate::model::Space;

#[derive(Default)]
pub(super) struct Loops {
    /// The heights at which each fingerprint was seen, on any path.
    heights: FxHashMap<u64, SmallVec<[u32; 4]>>,
    /// For each node, an ancestor at a skew-binary distance. With these any ancestor takes logarithmic time.
    jumps: Vec<NodeId>,
    fingerprints: Vec<u64>,
}

impl Loops {
    /// Whether a node is the same as one of its ancestors but the root, all of which have been asked about before.
    pub fn repeats(&mut self, id: NodeId, graph: &Graph, space: &dyn Space) -> bool {
        let height = graph[id].height;
        let Some(fingerprint) = space.fingerprint(id).filter(|_| height > 0) else { return false };
        for new in self.jumps.len()..=id {
            self.jumps.push(graph[new].parent.map_or(new, |parent| {
                let (once, twice) = (self.jumps[parent], self.jumps[self.jumps[parent]]);
                let [a, b, c] = [parent, once, twice].map(|id| graph[id].height);
                if a - b == b - c { twice } else { parent }
            }));
            self.fingerprints.push(0);
        }
        self.fingerprints[id] = fingerprint;

        let heights = self.heights.entry(fingerprint).or_default();
        let position = heights.binary_search(&height);
        let mut ancestor = id;
        for &wanted in heights[..position.unwrap_or_else(|free| free)].iter().rev() {
            while let Some(parent) = graph[ancestor].parent.filter(|_| graph[ancestor].height > wanted) {
                ancestor = Some(self.jumps[ancestor]).filter(|&far| graph[far].height >= wanted).unwrap_or(parent);
            }
            if self.fingerprints[ancestor] == fingerprint && space.same(id, ancestor) {
                return true;
            }
        }
        if let Err(free) = position {
            heights.insert(free, height);
        }
        false
    }
}
