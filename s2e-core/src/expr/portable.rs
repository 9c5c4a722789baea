//! Terms in a form that can leave their thread.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::flat::{Flat, Op, Step, Walk};
use super::intern::{intern, intern_table};
use super::node::{Kind, MAX_WIDTH};
use super::{Term, mask};

/// Terms as plain data, to send to another thread or to serialise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortableTerms {
    flat: Flat,
    /// The steps that stand for whole variables, in rising order, with their ids.
    variables: Vec<(u32, u32)>,
}

/// The data does not describe terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the serialised terms are malformed at step {0}")]
pub struct MalformedTerms(usize);

impl Serialize for Term {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        PortableTerms::export(std::slice::from_ref(self)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Term {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut terms = PortableTerms::deserialize(deserializer)?.import().map_err(D::Error::custom)?;
        terms.pop().filter(|_| terms.is_empty()).ok_or_else(|| D::Error::custom("expected one term"))
    }
}

impl PortableTerms {
    /// Packs terms. What they share is stored once.
    pub fn export(terms: &[Term]) -> Self {
        let walk = Walk::new(terms);
        let (mut flat, step_of) = Flat::from_walk(&walk, terms);
        let variables = walk.order.iter().zip(step_of).filter_map(|(term, step)| Some((step, term.as_variable()?)));
        let mut variables: Vec<_> = variables.collect();
        variables.sort_unstable();
        flat.steps.shrink_to_fit();
        Self { flat, variables }
    }

    /// The same terms, on the calling thread.
    pub fn import(&self) -> Result<Vec<Term>, MalformedTerms> {
        let mut terms: Vec<Term> = Vec::with_capacity(self.flat.steps.len());
        let mut variables = self.variables.iter().peekable();
        for (at, step) in self.flat.steps.iter().enumerate() {
            let kind = match variables.next_if(|&&(step, _)| step as usize == at) {
                Some(&(_, id)) => Some(Kind::Variable(id)),
                None => self.kind(step, &terms),
            };
            let kind = kind.filter(|_| (1..=MAX_WIDTH).contains(&step.width)).ok_or(MalformedTerms(at))?;
            terms.push(intern(kind, step.width));
        }
        let roots = self.flat.roots.iter().map(|&root| root as usize);
        roots.map(|root| terms.get(root).cloned().ok_or(MalformedTerms(root))).collect()
    }

    /// The node for a step, if its operands exist and have the right widths.
    fn kind(&self, step: &Step, earlier: &[Term]) -> Option<Kind> {
        let width = step.width;
        let any = |at: usize| earlier.get(step.args[at] as usize).cloned();
        let sized = |at: usize, width: u32| any(at).filter(|term| term.width() == width);
        let narrower = || any(0).filter(|term| term.width() < width);
        let fits = |value: &u64| (1..=64).contains(&width) && *value <= mask(width);
        Some(match step.op {
            Op::Constant(value) => Kind::Constant(Some(value).filter(fits)?),
            // Only a part of a wider variable, which a later step replaces as a whole.
            Op::Byte(_) => Kind::Variable(0),
            Op::Unary(op) => Kind::Unary(op, sized(0, width)?),
            Op::Binary(op) if op.is_comparison() && width != 1 => return None,
            Op::Binary(op) if op.is_comparison() => Kind::Binary(op, any(0)?, sized(1, any(0)?.width())?),
            Op::Binary(op) => Kind::Binary(op, sized(0, width)?, sized(1, width)?),
            Op::Ite => Kind::Ite(Box::new([sized(0, 1)?, sized(1, width)?, sized(2, width)?])),
            Op::Extract(low) => Kind::Extract(low, any(0).filter(|term| low.saturating_add(width) <= term.width())?),
            Op::Concat => Kind::Concat(any(0)?, sized(1, width - narrower()?.width())?),
            Op::ZeroExtend => Kind::ZeroExtend(narrower()?),
            Op::SignExtend => Kind::SignExtend(narrower()?),
            Op::Lookup(table) => {
                let values = self.flat.tables.get(table as usize);
                let values = values.filter(|values| !values.is_empty() && values.iter().all(fits))?;
                Kind::Lookup(intern_table(values.clone()), any(0)?)
            }
        })
    }
}
