//! An order of a function's code in which paths that will meet wait for each other.

use super::Graph;

impl Graph {
    /// A rank for each node. A node comes after all that lead to it, except that the head of a loop comes after the
    /// loop's body and before what follows the loop.
    pub fn ranks(&self) -> Vec<usize> {
        let (count, predecessors) = (self.transfers.len(), self.predecessors());
        let order = self.reverse_postorder();
        let mut position = vec![0; count];
        order.iter().enumerate().for_each(|(place, &node)| position[node] = place);

        // The key of a node lists the heads of its loops from the outermost, and then itself.
        let mut keys = vec![Vec::new(); count];
        for (place, &head) in order.iter().enumerate() {
            let mut pending = Vec::from_iter(predecessors[head].iter().copied().filter(|&it| position[it] >= place));
            keys[head].push(place);
            if !pending.is_empty() {
                keys[head].push(usize::MAX);
            }
            while let Some(node) = pending.pop() {
                if position[node] > place && keys[node].last() != Some(&place) {
                    keys[node].push(place);
                    pending.extend(&predecessors[node]);
                }
            }
        }
        let mut sorted = order;
        sorted.sort_by_key(|&node| &keys[node]);
        sorted.into_iter().enumerate().for_each(|(rank, node)| position[node] = rank);
        position
    }

    /// Nodes that the first one does not lead to come first.
    fn reverse_postorder(&self) -> Vec<usize> {
        let mut seen = vec![false; self.transfers.len()];
        let (mut order, mut stack) = (Vec::new(), Vec::new());
        for root in 0..seen.len() {
            stack.extend((!std::mem::replace(&mut seen[root], true)).then(|| (root, self.successors[root].iter())));
            while let Some((node, successors)) = stack.last_mut() {
                match successors.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
                    Some(&next) => stack.push((next, self.successors[next].iter())),
                    None => {
                        order.push(*node);
                        stack.pop();
                    }
                }
            }
        }
        order.reverse();
        order
    }
}
