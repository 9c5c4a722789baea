//! Reads the main analysis module: the queue, the limits, the interrupt request and the detectors.

use super::values::{Positive, Within};
use super::{FromValue, Section, expect_class};
use crate::config::{Log, Main, Order, Queue, Stage, Unsupported};
use crate::diagnostic::Diagnostic;
use crate::syntax::{Item, ValueKind};

const DEFAULT_BUCKETS: u8 = 8;

/// The blocks that make up the main module of a job. The dialects keep them in different places.
#[derive(Default)]
pub(super) struct Parts<'a> {
    pub mains: Vec<&'a Item>,
    pub queues: Vec<&'a Item>,
    pub redundancies: Vec<&'a Item>,
}

pub(super) fn read<'a>(job: &Section<'a>, mut parts: Parts<'a>, unsupported: &mut Vec<Unsupported>) -> Main {
    let section = job.merge("main", parts.mains.iter().copied());
    let mut main = Main { log: log(&section), ..Main::default() };
    section.section("debug").set("level", &mut main.debug);
    section.ignore("manifest");
    for keys in ["priority", "scheduling"] {
        if let Some((_, item)) = section.take(keys).first().filter(|(_, item)| !item.items().is_empty()) {
            let message = format!("`{keys}` has no effect on the main module, which always runs first");
            section.report(Diagnostic::warning(section.at(item.key.span), message));
            let inner = section.inside(item);
            Stage::ALL.iter().for_each(|stage| drop(inner.take(stage.key())));
        }
    }

    let limit = section.section("limit property");
    limit.set("node", &mut main.limit.node);
    limit.set("height", &mut main.limit.height);
    limit.set("width", &mut main.limit.width);
    limit.set("eval", &mut main.limit.eval);
    limit.set("step", &mut main.limit.step);
    main.limit.save = limit.get::<Option<u64>>("save").flatten().filter(|&steps| steps > 0);
    main.limit.report = limit.get::<Option<u64>>("report").flatten().filter(|&steps| steps > 0);

    let irq = section.section("irq");
    main.irq.file = irq.get("file");
    if let Some(Positive(frequency)) = irq.get("frequency").or(limit.get("stop#checking#frequency")) {
        main.irq.frequency = frequency.unwrap_or(u64::MAX);
    }

    parts.redundancies.extend(section.take("detector redundancy").into_iter().map(|(_, item)| item));
    let detector = flattened(&section, "detector", &parts.redundancies);
    detector.set("deadlock", &mut main.detector.deadlock);
    detector.set("loop#trivial loop#detection#trivial", &mut main.detector.trivial_loop);
    if let Some((comparer, origin)) = detector.located::<String>("comparer predicate")
        && !comparer.eq_ignore_ascii_case("NONE")
    {
        let message = format!("unsupported: REDUNDANCY by `{comparer}`. Only trivial loops are detected");
        section.report(Diagnostic::warning(origin, message));
        unsupported.push(Unsupported { name: "REDUNDANCY".into(), ends_the_search: true });
    }
    detector.ignore("solver path#scope data#scope");

    parts.queues.extend(section.take("queue").into_iter().map(|(_, item)| item));
    main.queue = queue(&section, &parts.queues);
    main
}

/// The content of `blocks`, in which the legacy dialect has one more level, named `PROPERTY`.
fn flattened<'a>(outer: &Section<'a>, name: &str, blocks: &[&'a Item]) -> Section<'a> {
    let inner = |block: &&'a Item| match block.items() {
        [only] if only.key.text == "PROPERTY" => only,
        _ => *block,
    };
    outer.merge(name, blocks.iter().map(inner))
}

/// Reads the `log` of any module.
pub(super) fn log(module: &Section) -> Log {
    let section = module.section("log console");
    let log = Log { eval: section.get("eval format"), result: section.get("result").or(section.get("report")) };
    section.ignore("bound verbose spider");
    log
}

fn queue<'a>(main: &Section<'a>, blocks: &[&'a Item]) -> Queue {
    // `queue = DFS { }` names the policy by its type.
    let by_class = |block: &&Item| {
        let policy = Policy::from_value(&ValueKind::Text(block.class.as_ref()?.text.clone())).ok();
        if policy.is_none() {
            expect_class(main, block, "Queue ExecutionQueue DefaultQueue SymbolicExecutionQueue");
        }
        Some((policy?, main.origin(block)))
    };
    let by_class = blocks.iter().filter_map(by_class).next();
    let section = flattened(main, "queue", blocks);
    let policy = section.located::<Policy>("policy strategy").or(by_class);
    let buckets = section.get::<Within<1, 255>>("weight").map_or(DEFAULT_BUCKETS, |buckets| buckets.0 as u8);
    section.ignore("heuristic");
    let Some((policy, origin)) = policy else { return Queue::default() };
    if let Some(extra) = policy.extra {
        let message = format!("`{extra}` has no effect here: a step evaluates one node");
        main.report(Diagnostic::warning(origin, message));
    }
    Queue { order: policy.order, weights: policy.is_weighted.then_some(buckets) }
}

struct Policy {
    order: Order,
    is_weighted: bool,
    /// A variant of DIVERSITY's that does not exist here.
    extra: Option<&'static str>,
}

impl FromValue for Policy {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        let letters =
            String::from_value(value).unwrap_or_default().to_uppercase().replace(|c: char| !c.is_alphanumeric(), "");
        let name = letters.strip_prefix("WEIGHT").unwrap_or(&letters);
        let extra = ["ALL", "BLOCK"].into_iter().find(|extra| name.starts_with(extra));
        let order = match &name[extra.map_or(0, str::len)..] {
            "BFS" | "BREADTHFIRSTSEARCH" => Order::Bfs,
            "DFS" | "DEPTHFIRSTSEARCH" => Order::Dfs,
            "RFS" | "RANDOMFIRSTSEARCH" | "XFS" => Order::Rfs,
            "COVERAGE" if name == letters => Order::Coverage,
            "" | "SEARCH" if extra.is_some() => Order::Bfs,
            _ => return Err("BFS, DFS, RFS, COVERAGE, or WEIGHT:: and one of BFS, DFS, RFS and XFS".into()),
        };
        Ok(Self { order, is_weighted: name != letters, extra })
    }
}
