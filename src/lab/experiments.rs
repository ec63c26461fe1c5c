//! Carries out experiments in a checkout. Nothing else lays out another version of the project to test it.

use anyhow::Result;

use super::built::has_new_files;
use super::edits::Edits;
use super::tester::Tester;
use crate::checkout::{AfterSwap, Checkout};
use crate::model::event::Event;
use crate::model::experiment::{Experiment, Measurement, Step, Tree, Trials};
use crate::model::settings::CommandLine;
use crate::model::text;
use crate::model::trial::{Baseline, Role, Trial};
use crate::snapshots::Change;

/// The change under judgement. The checkout must hold the whole of it.
pub struct Subject {
    /// The id of the tree without the change.
    pub start_tree: String,
    pub edits: Edits,
}

/// Whatever happens, the checkout is left with the tree that it began with.
pub struct Lab<'a> {
    pub tester: Tester<'a>,
    /// `None` without snapshots, and then there is no tree but the one on disk.
    checkout: Option<&'a Checkout>,
    saved_during_swap: bool,
}

impl<'a> Lab<'a> {
    pub fn new(tester: Tester<'a>, checkout: Option<&'a Checkout>) -> Self {
        Self { tester, checkout, saved_during_swap: false }
    }

    /// Whether somebody saved a file while another tree was laid out. Their edit has been kept.
    pub fn saved_during_swap(&self) -> bool {
        self.saved_during_swap
    }

    /// Carries out the experiments that `decide` asks for, until it comes to a conclusion.
    pub async fn investigate<'e, Conclusion>(
        &mut self,
        subject: Option<&Subject>,
        decide: impl Fn(&Trials<'e>) -> Step<'e, Conclusion>,
    ) -> Result<Conclusion> {
        let mut trials = Trials::default();
        let mut step = decide(&trials);
        loop {
            self.tester.stop.check()?;
            let first = match step {
                Step::Run(experiment) => experiment,
                Step::Done(conclusion) => {
                    self.tester.renew_build().await?;
                    return Ok(conclusion);
                }
            };
            let way = way_to(subject, first.tree, first.command);
            // Experiments on one tree share a swap, since each swap makes a compiled project build again.
            let shares_the_swap = |next: &Experiment| {
                !way.is_empty() && next.tree == first.tree && way_to(subject, next.tree, next.command) == way
            };
            let work = async |tester: &mut Tester<'a>| {
                let mut trials = trials.clone();
                let mut experiment = first;
                loop {
                    trials.add(experiment, measure(tester, &experiment, &way).await?);
                    if let Some(subject) = subject {
                        record_suite_baseline(tester, subject, &experiment, &trials);
                    }
                    match decide(&trials) {
                        Step::Run(next) if shares_the_swap(&next) => experiment = next,
                        next => return Ok((trials, next)),
                    }
                }
            };
            (trials, step) = self.on_tree(&way, describe(first.tree, first.role), work).await?;
        }
    }

    /// Samples the check without the change.
    pub async fn baseline_at_start(&mut self, subject: Option<&Subject>, check: &CommandLine) -> Result<Baseline> {
        let way = way_to(subject, Tree::Start, check);
        let work = async |tester: &mut Tester<'a>| tester.baseline(check).await;
        self.on_tree(&way, describe(Tree::Start, Role::Check), work).await
    }

    /// Runs each command once with `way` applied. `description` completes "Testing the project ...".
    pub async fn run_on(
        &mut self,
        way: &[Change],
        description: &str,
        role: Role,
        commands: &[CommandLine],
    ) -> Result<Vec<Trial>> {
        let work = async |tester: &mut Tester<'a>| {
            let mut trials = Vec::new();
            for command in commands {
                trials.push(tester.run(role, command).await?);
            }
            Ok(trials)
        };
        self.on_tree(way, description, work).await
    }

    /// Does `work` with `way` applied to the checkout. The swap may do it twice, to find out who wrote a file.
    pub(super) async fn on_tree<T>(
        &mut self,
        way: &[Change],
        description: &str,
        work: impl AsyncFn(&mut Tester<'a>) -> Result<T>,
    ) -> Result<T> {
        let checkout = match self.checkout {
            Some(checkout) if !way.is_empty() => checkout,
            _ => return work(&mut self.tester).await,
        };
        let swapped = text::count(way.len(), "file");
        self.tester.sink.note(format!("Testing the project {description}: {swapped} swapped for a moment."));
        let work_on_swapped_tree = async || {
            self.tester.tree_has_changed();
            work(&mut self.tester).await
        };
        let AfterSwap { outcome, saved, rewritten, displaced, copies } =
            checkout.swap(way, work_on_swapped_tree).await?;
        self.tester.tree_has_changed();
        let copies: Vec<_> = copies.iter().map(|folder| folder.display()).collect();
        let where_to_look = if copies.is_empty() {
            String::new()
        } else {
            format!(". The other versions are in {}", text::list(&copies, copies.len()))
        };
        let when = format!("while the project was being tested {description}");
        if !rewritten.is_empty() {
            let files = text::list(&rewritten, 10);
            self.tester.sink.warn(format!(
                "It seems that the command rewrites {files}, so what was saved {when} was dropped{where_to_look}"
            ));
        }
        if !displaced.is_empty() {
            let files = text::list(&displaced, 10);
            self.tester.sink.warn(format!("Created {when}, and moved out of the way: {files}{where_to_look}"));
        }
        if !saved.is_empty() {
            self.saved_during_swap = true;
            self.tester.sink.warn(format!("Saved {when}, and kept: {}{where_to_look}", text::list(&saved, 10)));
        }
        outcome
    }
}

/// `way` has been applied to the tree.
async fn measure(tester: &mut Tester<'_>, experiment: &Experiment<'_>, way: &[Change]) -> Result<Measurement> {
    let mut measurement = tester.measure(experiment).await?;
    if experiment.tree.lacks_the_fix() && !way.is_empty() {
        // A check or a reproduction is quicker to run again than a large project is to search.
        measurement.left_build = experiment.role != Role::Suite || has_new_files(tester.root, tester.last_start(), way);
    }
    Ok(measurement)
}

/// A suite's result at the start is the only measurement that outlives a judgement.
fn record_suite_baseline<'e>(tester: &mut Tester, subject: &Subject, experiment: &Experiment<'e>, trials: &Trials<'e>) {
    if experiment.role == Role::Suite
        && experiment.tree == Tree::Start
        && let Some(measurement) = trials.get(experiment)
    {
        tester.sink.emit(Event::SuiteBaseline {
            tree: subject.start_tree.clone(),
            command: Some(experiment.command.to_string()),
            trial: measurement.trial.clone(),
        });
    }
}

fn way_to(subject: Option<&Subject>, tree: Tree, command: &CommandLine) -> Vec<Change> {
    match subject {
        Some(subject) => subject.edits.way_to(tree, command),
        None => Vec::new(),
    }
}

/// Completes "Testing the project ...".
fn describe(tree: Tree, role: Role) -> &'static str {
    match tree {
        Tree::WithFix => "with the fix",
        Tree::Start if role == Role::Suite => "as it was at the start",
        Tree::Start | Tree::WithoutFix => "without the fix",
        Tree::OriginalTests => "with the original tests",
        Tree::OriginalRecipes => "with the original test commands",
    }
}
