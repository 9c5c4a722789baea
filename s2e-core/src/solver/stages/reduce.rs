//! Cuts a problem down to the goals that its starting values miss, and those that share an open byte with them.

use crate::expr::facts::Facts;
use crate::expr::flat::{Flat, Op, Step};
use crate::solver::problem::Problem;
use crate::solver::ranges::Ranges;

/// The part of `problem` that is still to be solved. Its other bytes can keep their starting values.
///
/// `facts` must follow from the domains alone. The result has no goals if the starting values are a solution.
pub(in crate::solver) fn reduce(problem: &Problem, facts: &[Facts]) -> Problem {
    let flat = &problem.flat;
    let is_open = |step: usize| facts[step].value().is_none();
    let always =
        |root: usize, goal: &Ranges| goal.within(facts[root]) == Ranges::between(facts[root].min, facts[root].max);
    let mut goals: Vec<_> = problem.goals().filter(|&(root, goal)| !always(root, goal)).collect();

    // The steps of the goals fall into components, which constants do not connect.
    let mut parents: Vec<usize> = (0..flat.steps.len()).collect();
    let used = used_steps(flat, facts, &goals);
    for (at, step) in flat.steps.iter().enumerate().filter(|&(at, _)| used[at] && is_open(at)) {
        for operand in
            relevant_operands(step, facts).iter().map(|&operand| operand as usize).filter(|&operand| is_open(operand))
        {
            let head = head(&mut parents, operand);
            parents[head] = at;
        }
    }
    let mut values = Vec::new();
    flat.evaluate(&problem.start, &mut values);
    let mut missed = vec![false; flat.steps.len()];
    for &(root, goal) in &goals {
        missed[head(&mut parents, root)] |= !goal.contains(values[root]);
    }
    goals.retain(|&(root, _)| missed[head(&mut parents, root)]);
    copy(problem, facts, &goals)
}

/// Of a choice that is already made, only the chosen arm matters.
fn relevant_operands<'a>(step: &'a Step, facts: &[Facts]) -> &'a [u32] {
    match (step.op, facts[step.args[0] as usize].value()) {
        (Op::Ite, Some(holds)) => std::slice::from_ref(&step.args[2 - holds as usize]),
        _ => step.operands(),
    }
}

/// A solution of `whole`, from `values` that solve `rest`, which is what it was reduced to.
pub(super) fn expand(mut whole: Problem, rest: &Problem, values: Vec<u8>) -> Vec<u8> {
    // Reducing keeps the bytes in order.
    let mut solved = rest.flat.bytes.iter().zip(values).peekable();
    for (byte, value) in whole.flat.bytes.iter().zip(&mut whole.start) {
        *value = solved.next_if(|(other, _)| *other == byte).map_or(*value, |(_, value)| value);
    }
    whole.start
}

fn head(parents: &mut [usize], mut step: usize) -> usize {
    while parents[step] != step {
        parents[step] = parents[parents[step]];
        step = parents[step];
    }
    step
}

fn used_steps(flat: &Flat, facts: &[Facts], goals: &[(usize, &Ranges)]) -> Vec<bool> {
    let mut used = vec![false; flat.steps.len()];
    goals.iter().for_each(|&(root, _)| used[root] = true);
    for (at, step) in flat.steps.iter().enumerate().rev() {
        if used[at] && facts[at].value().is_none() {
            relevant_operands(step, facts).iter().for_each(|&operand| used[operand as usize] = true);
        }
    }
    used
}

/// A problem with only these goals, in which steps with one value are constants.
fn copy(problem: &Problem, facts: &[Facts], goals: &[(usize, &Ranges)]) -> Problem {
    let mut small = Problem::default();
    let used = used_steps(&problem.flat, facts, goals);
    let mut moved = vec![0; used.len()];
    let mut tables = vec![None; problem.flat.tables.len()];
    for (at, step) in problem.flat.steps.iter().enumerate().filter(|&(at, _)| used[at]) {
        let flat = &mut small.flat;
        let mut args = [0; 3];
        moved[at] = match (facts[at].value(), step.op) {
            (Some(value), _) => flat.push(Op::Constant(value), step.width, args),
            (None, Op::Byte(byte)) => {
                flat.bytes.push(problem.flat.bytes[byte as usize]);
                small.domains.push(problem.domains[byte as usize]);
                small.start.push(problem.start[byte as usize]);
                flat.push(Op::Byte(flat.bytes.len() as u32 - 1), 8, args)
            }
            (None, Op::Ite) if let [arm] = relevant_operands(step, facts) => moved[*arm as usize],
            (None, mut op) => {
                if let Op::Lookup(table) = &mut op {
                    *table = *tables[*table as usize].get_or_insert_with(|| {
                        flat.tables.push(problem.flat.tables[*table as usize].clone());
                        flat.tables.len() as u32 - 1
                    });
                }
                args.iter_mut().zip(step.operands()).for_each(|(arg, &operand)| *arg = moved[operand as usize]);
                flat.push(op, step.width, args)
            }
        };
    }
    small.flat.roots = goals.iter().map(|&(root, _)| moved[root]).collect();
    small.goals = goals.iter().map(|&(_, goal)| goal.clone()).collect();
    small
}
