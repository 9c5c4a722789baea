//! What the graph keeps of a program's state, which is only what the job will show.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use s2e_core::run::Quoted;
use s2e_core::{Constraints, State, Term};

use crate::model::{Channel, Description, Event, EventKind, Needs, Variable};

const SHOWN_BYTES: usize = 200;

#[derive(Default)]
pub(crate) struct Record {
    /// The id of its test, once its path has ended.
    pub test: Option<u64>,
    /// Whether it leads to new code.
    pub is_promising: bool,
    words: Option<Box<Words>>,
}

struct Words {
    place: Rc<str>,
    remarks: Vec<String>,
    data: Option<Data>,
}

struct Data {
    constraints: Constraints,
    before: Rc<Before>,
    /// An input that leads here, by its parts.
    inputs: Vec<(String, String)>,
    /// What the step printed for that input.
    printed: Vec<(&'static str, String)>,
}

/// What a step began with.
#[derive(Default)]
pub(super) struct Before {
    constraints: Constraints,
    chunks: [usize; 2],
}

impl Before {
    pub fn of(state: &State) -> Self {
        let chunks = [state.machine().stdout(), state.machine().stderr()].map(|stream| stream.chunk_count());
        Self { constraints: state.constraints().clone(), chunks }
    }
}

/// Makes records.
#[derive(Default)]
pub(super) struct Scribe {
    pub needs: Needs,
    places: FxHashMap<u64, Rc<str>>,
}

impl Scribe {
    pub fn record(&mut self, state: &State, before: Option<&Rc<Before>>) -> Record {
        let words = self.needs.descriptions.then(|| {
            let place = self.places.entry(state.pc()).or_insert_with(|| {
                let mut place = state.machine().describe(state.pc());
                place.file = place.file.map(|file| file.rsplit('/').next().unwrap_or_default().to_owned());
                place.to_string().into()
            });
            let data = before.map(|before| Data::of(state, before.clone()));
            Box::new(Words { place: place.clone(), remarks: Vec::new(), data })
        });
        Record { words, ..Record::default() }
    }
}

impl Data {
    fn of(state: &State, before: Rc<Before>) -> Self {
        let quoted = |bytes: &[u8]| format!("{:.SHOWN_BYTES$}", Quoted(bytes));
        let inputs = state.variables().into_iter().map(|input| (input.name, quoted(&input.bytes))).collect();
        let streams = [("stdout", state.machine().stdout()), ("stderr", state.machine().stderr())];
        let printed = streams.into_iter().zip(before.chunks).filter_map(|((name, stream), skipped)| {
            let chunks = stream.chunks_from(skipped).into_iter();
            let bytes: Vec<_> = chunks.flat_map(|chunk| chunk.eval(state.model())).collect();
            (!bytes.is_empty()).then(|| (name, quoted(&bytes)))
        });
        Self { constraints: state.constraints().clone(), printed: printed.collect(), before, inputs }
    }
}

impl Record {
    /// Adds a remark, if anything will show it.
    pub fn remark(&mut self, remark: impl FnOnce() -> String) {
        if let Some(words) = &mut self.words {
            words.remarks.push(remark());
        }
    }

    pub fn describe(&self, program: &str) -> Description {
        let Some(words) = &self.words else { return Description::default() };
        let mut description =
            Description { control: words.place.to_string(), remarks: words.remarks.clone(), ..Description::default() };
        description.remarks.extend(self.test.map(|test| format!("test {test}")));
        let Some(Data { constraints, before, inputs, printed }) = &words.data else { return description };

        let (now, known): (_, FxHashSet<_>) =
            (constraints.conditions(), before.constraints.conditions().into_iter().collect());
        let all = |terms: Vec<&Term>| terms.iter().map(ToString::to_string).collect::<Vec<_>>().join(" && ");
        description.path_condition = all(now.iter().collect());
        description.step_condition = all(now.iter().filter(|term| !known.contains(*term)).collect());
        for (name, value) in inputs.iter().cloned() {
            description.variables.push(Variable { owner: program.into(), name, value, is_modified: true });
        }
        for (name, values) in printed.iter().cloned() {
            let kind = EventKind::Output(Channel::Env);
            description.events.push(Event { kind, owner: program.into(), name: name.into(), values });
        }
        description
    }
}
