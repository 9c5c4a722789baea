//! First states that follow given inputs.
//!
//! Seeds of one shape share a state, so that no path is explored twice.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Source, Start};
use crate::expr::Model;
use crate::state::State;
use crate::value::Value;

/// The most seeds of a run.
pub const MOST_SEEDS: usize = 10_000;
/// The most symbolic bytes in the first states of all seeds together.
const MOST_SEEDED_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
pub(super) struct Seeds {
    pub inputs: Vec<Vec<u8>>,
    ranges: Vec<Range<usize>>,
}

/// The input that the seeds are for.
#[derive(Clone, Copy)]
enum Target {
    File,
    Stdin,
    Peer(usize),
    Argument(usize),
}

/// One form of the input, and the seeds that have it.
pub(super) struct Variant<'a> {
    pub start: Start,
    seeds: Vec<&'a [u8]>,
    target: Target,
}

impl Start {
    /// Adds an input whose path is explored first, and from which the search goes outward. Finish with
    /// [`Self::build_all`] if there are several.
    ///
    /// Seeds stand for the first of these that is symbolic: a file, standard input, a peer, an argument. With none, they
    /// are standard input. A file, standard input or a peer gets the length of each seed, besides any that was given
    /// for it other than 0. An argument or a pattern keeps its length.
    pub fn seed(mut self, input: impl AsRef<[u8]>) -> Self {
        self.seeds.inputs.push(input.as_ref().into());
        self
    }

    /// Makes these bytes of each [seed](Self::seed) symbolic. Once there is such a range, the others stay as they are.
    pub fn seed_range(mut self, range: Range<usize>) -> Self {
        self.seeds.ranges.push(range);
        self
    }

    fn seeded(&self) -> Result<Target, String> {
        let is_symbolic = |source: &Source| !matches!(source, Source::Fixed(_));
        (!self.files.is_empty())
            .then_some(Target::File)
            .or(is_symbolic(&self.stdin).then_some(Target::Stdin))
            .or(self.peers.iter().position(is_symbolic).map(Target::Peer))
            .or(self.args.iter().position(|group| is_symbolic(&group.source)).map(Target::Argument))
            .or(matches!(&self.stdin, Source::Fixed(bytes) if bytes.is_empty()).then_some(Target::Stdin))
            .ok_or("a seed needs a symbolic input to stand for".into())
    }

    fn source_mut(&mut self, target: Target) -> &mut Source {
        match target {
            Target::File => &mut self.files[0].1,
            Target::Stdin => &mut self.stdin,
            Target::Peer(position) => &mut self.peers[position],
            Target::Argument(position) => &mut self.args[position].source,
        }
    }
}

impl Seeds {
    /// The forms that the input of `start` takes with these seeds. No input has two of them.
    pub(super) fn variants(&self, mut start: Start) -> Result<Vec<Variant<'_>>, String> {
        if self.inputs.is_empty() && self.ranges.is_empty() {
            return Ok(vec![Variant { start, seeds: Vec::new(), target: Target::Stdin }]);
        }
        let target = start.seeded()?;
        let given = match (target, &*start.source_mut(target)) {
            (Target::Argument(_), _) | (_, Source::Pattern(_)) => Some(0..=usize::MAX),
            (_, &Source::Symbolic(length @ 1..)) => Some(length..=length),
            (_, &Source::Between(least, most @ 1..)) => Some(least..=most),
            _ => None,
        };
        self.check(given.is_some())?;

        let mut shapes = BTreeMap::<_, Vec<&[u8]>>::new();
        for seed in self.inputs.iter().filter(|seed| given.as_ref().is_none_or(|it| !it.contains(&seed.len()))) {
            let fixed = |(position, &byte)| (!self.is_symbolic(position)).then_some(byte);
            shapes.entry(Vec::from_iter(seed.iter().enumerate().map(fixed))).or_default().push(seed);
        }
        let symbolic: usize = shapes.keys().flatten().filter(|byte| byte.is_none()).count();
        if symbolic > MOST_SEEDED_BYTES {
            return Err(format!("the seeds have more than {MOST_SEEDED_BYTES} symbolic bytes, which is the limit"));
        }
        let mut variants = Vec::new();
        for (shape, seeds) in shapes {
            let mut start = start.clone();
            *start.source_mut(target) = Source::Pattern(shape);
            variants.push(Variant { start, seeds, target });
        }
        variants.extend(given.map(|_| Variant {
            start,
            seeds: self.inputs.iter().map(Vec::as_slice).collect(),
            target,
        }));
        Ok(variants)
    }

    fn is_symbolic(&self, position: usize) -> bool {
        self.ranges.is_empty() || self.ranges.iter().any(|range| range.contains(&position))
    }

    fn check(&self, has_own_length: bool) -> Result<(), String> {
        let longest = self.inputs.iter().map(Vec::len).max().ok_or("a range of symbolic bytes needs a seed")?;
        if self.inputs.len() > MOST_SEEDS {
            return Err(format!("there are more than {MOST_SEEDS} seeds, which is the limit"));
        }
        if has_own_length && !self.ranges.is_empty() {
            return Err("a range of symbolic bytes needs an input whose length the seeds give: no argument, pattern or own length".into());
        }
        match self.ranges.iter().find(|range| range.is_empty() || range.start >= longest) {
            Some(range) if range.is_empty() => {
                Err(format!("the range {range:?} is empty: its end must be above its start"))
            }
            Some(range) => Err(format!("no seed has a byte in the range {range:?}: the longest has {longest} bytes")),
            None => Ok(()),
        }
    }
}

impl Variant<'_> {
    /// Makes `state`, which was built from this variant, follow its seeds.
    pub(super) fn sow(&self, state: &mut State) {
        let mut models = self.seeds.iter().map(|seed| self.model(state, seed)).collect::<Vec<_>>().into_iter();
        let Some(first) = models.next() else { return };
        state.path.constraints_mut().set_model(first);
        state.progress.is_seeded = true;
        if models.len() > 0 {
            state.annex_mut().seeds = models.collect();
        }
    }

    /// The input of `state` that is most like `seed`.
    fn model(&self, state: &State, seed: &[u8]) -> Model {
        let (input, mut model) = (&state.input, state.model().clone());
        let (bytes, length) = match self.target {
            Target::File => (&input.files[0].1.bytes, &input.files[0].1.length),
            Target::Stdin => (&input.stdin.bytes, &input.stdin.length),
            Target::Peer(position) => (&input.peers[position].bytes, &input.peers[position].length),
            Target::Argument(_) => match input.args.iter().find(|arg| arg.as_concrete().is_none()) {
                Some(arg) => (arg, &None),
                None => return model,
            },
        };
        // An argument that can be shorter ends in a symbolic zero.
        let is_open = matches!(self.target, Target::Argument(at) if self.start.args[at].source.is_open());
        let seed = &seed[..seed.len().min(bytes.len() - usize::from(is_open))];
        let is_allowed = |&byte: &u8| {
            self.start.charset.contains(byte) && (byte != 0 || !matches!(self.target, Target::Argument(_)))
        };
        let values = seed.iter().map(|byte| Some(*byte).filter(is_allowed)).chain(is_open.then_some(Some(0)));
        for (byte, value) in bytes.iter().zip(values) {
            if let (Value::Symbolic(byte), Some(value)) = (byte, value)
                && let Some(variable) = byte.as_variable()
            {
                model.set(variable, value.into());
            }
        }
        for missing in length.iter().flat_map(|length| length.variables()) {
            let most = state.constraints().bounds(&missing).1;
            model.set(missing.as_variable().expect("it is a variable"), most.min((bytes.len() - seed.len()) as u64));
        }
        model
    }
}
