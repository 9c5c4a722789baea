//! The way of one query through the stages.

use std::sync::atomic::Ordering;
use std::time::Instant;

use super::clause::{self, Clause};
use super::effort::{self, Effort, QUERY_COST, QUICK, STEP_COST};
use super::problem::{Problem, Verdict, related_groups};
use super::stages::{cases, enumerate, front, inequalities, linear, narrow, order, reduce, search, unbatched};
use super::{Answer, Constraints, Solver, Statistics, Timed};
use crate::expr::byte_set::ByteSet;
use crate::expr::{Model, Term};

/// Picks the counter of the stage that answered.
type Stage = fn(&mut Statistics) -> &mut u64;

const GAVE_UP: (Stage, Answer) = (|count| &mut count.unknown, Answer::Unknown);

/// With more related subjects than this, it pays to look for an answer that need not read them.
const MANY_SUBJECTS: usize = 32;

impl Solver {
    /// Whether `condition` can hold together with the constraints. Panics unless it has one bit.
    ///
    /// The model differs from that of the constraints only in bytes that the condition depends on, directly or through
    /// other conditions.
    #[inline]
    pub fn check(&mut self, constraints: &Constraints, condition: &Term) -> Answer {
        assert_eq!(condition.width(), 1, "a condition has one bit");
        if let Some((byte, set)) = constraints.on_one_byte(condition) {
            let allowed = constraints.allowed(byte) & set;
            if allowed.is_empty() {
                self.statistics.byte_sets += 1;
                return Answer::Unsat;
            } else if constraints.is_alone(byte) {
                self.statistics.byte_sets += 1;
                let mut model = constraints.model().clone();
                model.set_byte(byte, allowed.keep_or_replace(model.byte(byte)));
                return Answer::Sat(model);
            }
        }
        let (stage, answer) = self.check_clauses(constraints, condition);
        *stage(&mut self.statistics) += 1;
        self.work += QUERY_COST;
        answer
    }

    fn check_clauses(&mut self, constraints: &Constraints, condition: &Term) -> (Stage, Answer) {
        if constraints.decide(condition) == Some(false) {
            return (|count| &mut count.clauses, Answer::Unsat);
        }
        // Each of the next steps walks the condition, which takes a while if it has millions of nodes.
        let is_cancelled = || !condition.is_small() && self.cancel.load(Ordering::Relaxed);
        if is_cancelled() {
            return GAVE_UP;
        }
        let clauses = clause::split(condition, |part| constraints.decide(part));
        let mut wanted = constraints.clone();
        if !clauses.iter().all(|clause| wanted.restrict(clause)) {
            return (|count| &mut count.clauses, Answer::Unsat);
        }
        let mut model = constraints.model().clone();
        for clause in &clauses {
            if let Clause::Byte(byte, _) = *clause {
                model.set_byte(byte, wanted.allowed(byte).keep_or_replace(model.byte(byte)));
            }
        }
        if is_cancelled() {
            return GAVE_UP;
        }
        let groups = related_groups(&wanted, &clauses);
        if groups.iter().map(|group| group.len()).sum::<usize>() > MANY_SUBJECTS + clauses.len()
            && solve_on_fresh_bytes(constraints, &wanted, &clauses, &mut model).is_some()
        {
            return (|count| &mut count.search, Answer::Sat(model));
        }
        let subjects: Vec<Term> = groups.into_iter().flatten().cloned().collect();
        let holds =
            |subject: &Term| wanted.clause_on(subject).is_none_or(|values| values.contains(model.eval(subject)));
        if subjects.iter().all(Term::is_small) && subjects.iter().all(holds) {
            return (|count| &mut count.model, Answer::Sat(model));
        }
        if is_cancelled() {
            return GAVE_UP;
        }
        let started = Instant::now();
        let answered = self.check_subjects(&wanted, &subjects, model, started);
        self.timed += Timed { queries: 1, time: started.elapsed() };
        answered
    }

    fn check_subjects(
        &mut self,
        wanted: &Constraints,
        subjects: &[Term],
        model: Model,
        started: Instant,
    ) -> (Stage, Answer) {
        if !subjects.iter().all(Term::is_small)
            && let Some(answer) = self.choices.solve(wanted, subjects, &model)
        {
            return (|count| &mut count.choices, answer);
        }
        let problem = Problem::new(wanted, subjects, &model);
        self.work += problem.flat.steps.len() as u64 * STEP_COST;
        // One evaluation costs far less than narrowing does.
        if !subjects.iter().all(Term::is_small) && problem.is_batchable() && problem.is_solved_by(&problem.start) {
            return (|count| &mut count.model, Answer::Sat(model));
        }
        self.solve(problem, model, started)
    }

    fn solve(&mut self, mut problem: Problem, mut model: Model, started: Instant) -> (Stage, Answer) {
        let (timeout, cancel) = (self.timeout, self.cancel.clone());
        let give_up = || cancel.load(Ordering::Relaxed) || started.elapsed() >= timeout;
        let found: Option<(Stage, _)> = if !problem.is_batchable() {
            let verdict = unbatched::solve(&problem, &give_up);
            verdict
                .map(|verdict| ((|count| &mut count.enumeration) as Stage, verdict))
                .or_else(|| self.ask_boolector(&problem, &give_up))
        } else if let Some(verdict) = order::solve(&problem) {
            Some((|count| &mut count.orderings, verdict))
        } else if self.cache.get(&problem) == Some(Verdict::Unsat) {
            Some((|count| &mut count.cache, Verdict::Unsat))
        } else {
            let mut narrowed = problem.clone();
            if let Some(facts) = narrow::narrow(&mut narrowed) {
                narrowed.assign(&narrowed.start, &mut model);
                problem = reduce::reduce(&narrowed, &facts);
                self.solve_reduced(&problem, &give_up)
            } else {
                // A branch that cannot go the other way adds no condition, so a loop asks the same again.
                self.cache.insert(&problem, &Verdict::Unsat);
                Some((|count| &mut count.ranges, Verdict::Unsat))
            }
        };
        match found {
            Some((stage, Verdict::Sat(values))) => {
                problem.assign(&values, &mut model);
                (stage, Answer::Sat(model))
            }
            Some((stage, Verdict::Unsat)) => (stage, Answer::Unsat),
            None => GAVE_UP,
        }
    }

    fn solve_reduced(&mut self, problem: &Problem, give_up: &dyn Fn() -> bool) -> Option<(Stage, Verdict)> {
        if problem.goals.is_empty() {
            return Some((|count| &mut count.ranges, Verdict::Sat(Vec::new())));
        } else if let Some(verdict) = self.cache.get(problem) {
            return Some((|count| &mut count.cache, verdict));
        }
        let (stage, verdict) = solve_quickly(problem).or_else(|| self.solve_with_effort(problem, give_up))?;
        self.cache.insert(problem, &verdict);
        Some((stage, verdict))
    }

    fn solve_with_effort(&mut self, problem: &Problem, give_up: &dyn Fn() -> bool) -> Option<(Stage, Verdict)> {
        // A program's queries resemble each other, and a search is of no use for one that has no solution.
        let stages = match self.expects_solution {
            true => [Self::search_far, Self::split_cases],
            false => [Self::split_cases, Self::search_far],
        };
        let found = stages.into_iter().find_map(|stage| stage(self, problem, give_up));
        let found = found.or_else(|| (!give_up()).then(|| self.ask_boolector(problem, give_up))?);
        self.expects_solution = matches!(found, Some((_, Verdict::Sat(_))));
        found
    }

    fn split_cases(&mut self, problem: &Problem, give_up: &dyn Fn() -> bool) -> Option<(Stage, Verdict)> {
        let go_on = || (!give_up()).then_some(());
        go_on()?;
        // The stages do not say what they have used of their allowance, and are taken to use half.
        self.work += Effort::up_to(0).work(problem) / 8 + self.cases_effort.work(problem) / 4;
        if let Some(verdict) = front::solve(problem, |rest| Effort::up_to(0).work(rest) / 2) {
            return Some((|count| &mut count.cases, verdict));
        }
        go_on()?;
        let by_cases = cases::solve(problem, self.cases_effort.work(problem) / 2);
        self.cases_effort.adapt(by_cases.is_some());
        if let Some(verdict) = by_cases {
            return Some((|count| &mut count.cases, verdict));
        }
        go_on()?;
        Some((|count| &mut count.enumeration, enumerate::solve(problem, 2 * Effort::up_to(0).work(problem))?))
    }

    fn search_far(&mut self, problem: &Problem, give_up: &dyn Fn() -> bool) -> Option<(Stage, Verdict)> {
        (!give_up()).then_some(())?;
        // Only a solution that half the work would have missed speaks for more work.
        let half = self.search_effort.work(problem) / 2;
        let by_search = search::solve(problem, half).or_else(|| {
            let late = search::solve(problem, half + 1);
            self.search_effort.adapt(late.is_some());
            late
        });
        self.work += if by_search.is_some() { half / 4 } else { 2 * half };
        Some((|count| &mut count.search, by_search?))
    }

    fn ask_boolector(&mut self, problem: &Problem, give_up: &dyn Fn() -> bool) -> Option<(Stage, Verdict)> {
        let started = Instant::now();
        let (verdict, polls) = self.backend.solve(problem, give_up);
        self.work += effort::in_boolector(problem, polls);
        self.statistics.boolector_time += started.elapsed();
        Some((|count| &mut count.boolector, verdict?))
    }
}

fn solve_quickly(problem: &Problem) -> Option<(Stage, Verdict)> {
    let by = |stage: Stage, verdict: Option<Verdict>| Some((stage, verdict?));
    by(|count| &mut count.enumeration, enumerate::solve(problem, QUICK))
        .or_else(|| by(|count| &mut count.inequalities, inequalities::solve(problem)))
        .or_else(|| by(|count| &mut count.search, search::solve(problem, QUICK)))
        .or_else(|| by(|count| &mut count.linear, linear::solve(problem)))
}

/// Meets the new clauses by changing only bytes that no older subject mentions. A loop that compares each byte of the
/// input with one key then takes linear time, although all of its conditions are related.
fn solve_on_fresh_bytes(
    before: &Constraints,
    wanted: &Constraints,
    clauses: &[Clause],
    model: &mut Model,
) -> Option<()> {
    let mut subjects = Vec::new();
    for clause in clauses {
        match clause {
            Clause::Subject(subject, _) => subjects.push(subject.clone()),
            Clause::Byte(byte, _) if before.is_alone(*byte) || before.model().byte(*byte) == model.byte(*byte) => {}
            Clause::Byte(..) => return None,
        }
    }
    let mut problem = Some(Problem::new(wanted, &subjects, model))
        .filter(|problem| problem.is_batchable() && !subjects.is_empty())?;
    for (at, _) in problem.flat.bytes.iter().enumerate().filter(|&(_, &byte)| !before.is_alone(byte)) {
        problem.domains[at] = ByteSet::range(problem.start[at], problem.start[at]);
    }
    match enumerate::solve(&problem, QUICK).or_else(|| search::solve(&problem, QUICK))? {
        Verdict::Sat(values) => problem.assign(&values, model),
        Verdict::Unsat => return None,
    }
    Some(())
}
