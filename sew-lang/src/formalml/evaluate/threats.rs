//! Which threats take effect, where the results of a step outrank one another.
//!
//! A threat takes effect unless one of its counters does. Threats that counter one another in a cycle, which nothing
//! outside it breaks, are all void. So priorities alone never rule out every result.

use rustc_hash::FxHashMap;

use super::Step;
use super::expressions::Fault;
use crate::formalml::symbolic::{Condition, Doubt, Path};

/// For each threat, where it holds or why that is unknown.
pub(super) type Verdicts = Vec<Result<Condition, Fault>>;

/// The strongly connected components of a graph, each after those that it leads to.
fn components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const PLACED: usize = usize::MAX;
    // Gabow's algorithm. `roots` has the position in `open` at which each component in the making starts.
    let (mut positions, mut open, mut roots) = (vec![None; edges.len()], Vec::new(), Vec::new());
    let (mut components, mut walk) = (Vec::new(), vec![(None, (0..edges.len()).collect::<Vec<_>>())]);
    while let Some((own, waiting)) = walk.last_mut() {
        match waiting.pop().map(|next| (next, positions[next])) {
            Some((next, None)) => {
                positions[next] = Some(open.len());
                roots.push(open.len());
                open.push(next);
                walk.push((positions[next], edges[next].clone()));
            }
            Some((_, Some(position))) => roots.truncate(roots.partition_point(|&root| root <= position)),
            None => {
                if let Some(root) = roots.pop_if(|root| Some(*root) == *own) {
                    open[root..].iter().for_each(|&node| positions[node] = Some(PLACED));
                    components.push(open.split_off(root));
                }
                walk.pop();
            }
        }
    }
    components
}

impl Step<'_> {
    /// Where each threat takes effect, given where it is `posed` and which others counter it.
    pub(super) fn effects(&mut self, path: &Path, counters: &[Vec<usize>], mut posed: Verdicts) -> Verdicts {
        let is_posed = |threat: &usize| !matches!(posed[*threat], Ok(Condition::Constant(false)));
        let counters: Vec<Vec<_>> = counters.iter().map(|own| own.iter().copied().filter(is_posed).collect()).collect();
        for component in components(&counters) {
            let places: FxHashMap<_, _> = component.iter().copied().zip(0..).collect();
            let (mut inner, mut unbroken) = (Vec::new(), Vec::new());
            for &threat in &component {
                let outer = counters[threat].iter().filter(|it| !places.contains_key(it)).map(|&it| posed[it].clone());
                let free = self.none(outer);
                unbroken.push(free.and_then(|free| Ok(Condition::all([posed[threat].clone()?, free]))));
                inner.push(counters[threat].iter().filter_map(|it| places.get(it).copied()).collect());
                self.work += 1 + counters[threat].len() / 4;
            }
            let verdicts = if component.len() == 1 { unbroken } else { self.cycle(path, &inner, unbroken) };
            component.into_iter().zip(verdicts).for_each(|(threat, verdict)| posed[threat] = verdict);
        }
        posed
    }

    /// Where none of these conditions holds.
    pub(super) fn none(&mut self, all: impl Iterator<Item = Result<Condition, Fault>>) -> Result<Condition, Fault> {
        let all: Verdicts = all.collect();
        if all.iter().any(|it| matches!(it, Ok(Condition::Constant(true)))) {
            return Ok(Condition::Constant(false));
        }
        let any = Condition::any(all.into_iter().collect::<Result<Vec<_>, _>>()?);
        self.work += any.extent().size;
        if self.is_spent() && any != Condition::Constant(false) { Err(Doubt::Work.into()) } else { Ok(any.negated()) }
    }

    /// The effects of threats that all lead to one another. Whether the cycle is whole may depend on symbols.
    fn cycle(&mut self, path: &Path, counters: &[Vec<usize>], posed: Verdicts) -> Verdicts {
        let conditions = match posed.iter().cloned().collect::<Result<Vec<_>, _>>() {
            Ok(_) if self.is_spent() => return vec![Err(Doubt::Work.into()); posed.len()],
            Ok(conditions) => conditions,
            Err(fault) => return vec![Err(fault); posed.len()],
        };
        self.depth += 1;
        let verdicts = if conditions.contains(&Condition::Constant(false)) {
            self.effects(path, counters, posed)
        } else if let Some(test) = conditions.iter().flat_map(Condition::conjuncts).next() {
            match [true, false].map(|holds| self.supposing(path, counters, &conditions, test, holds)) {
                [Some(then), Some(otherwise)] => then
                    .into_iter()
                    .zip(otherwise)
                    .map(|(then, otherwise)| Ok(test.choose(then?, otherwise?)))
                    .collect(),
                [then, otherwise] => then.or(otherwise).unwrap_or(posed),
            }
        } else {
            vec![Ok(Condition::Constant(false)); posed.len()]
        };
        self.depth -= 1;
        verdicts
    }

    /// The effects in a cycle where one conjunct of its conditions holds or fails, unless the path rules that out.
    fn supposing(
        &mut self,
        path: &Path,
        counters: &[Vec<usize>],
        posed: &[Condition],
        test: &Condition,
        holds: bool,
    ) -> Option<Verdicts> {
        let mut path = path.clone();
        self.work += super::WORK_OF_A_QUERY + posed.len();
        // A case in doubt is kept. The verdicts are exact with or without a case that cannot arise.
        if path.assume(&mut self.shared.solver, &if holds { test.clone() } else { test.negated() }, false) == Ok(false)
        {
            return None;
        }
        let known = |part: &Condition| if part == test { Condition::Constant(holds) } else { part.clone() };
        let posed = posed.iter().map(|own| Ok(Condition::all(own.conjuncts().iter().map(known))));
        Some(self.cycle(&path, counters, posed.collect()))
    }
}
