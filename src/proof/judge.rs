//! Gathers the evidence on a claim, cheapest first, and stops at the first thing that refutes it.

use anyhow::Result;

use super::rules::{self, Demand, Precedent, Standing};
use crate::checkout::{Change, Checkout};
use crate::lab::edits::Edits;
use crate::lab::runners::runs_tests;
use crate::lab::{Protected, Tester};
use crate::model::event::Event;
use crate::model::evidence::{Baseline, Contrast, Exit, Proof, Refusal, Role, SuiteReport, Trial, Verdict};
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::model::text;

pub struct Claim<'a> {
    pub reproduction: Reproduction,
    /// The trees without and with the fix. `None` without snapshots.
    pub trees: Option<(&'a Snapshot, &'a Snapshot)>,
    pub check: Option<(&'a CommandLine, &'a Baseline)>,
    /// The tree without the fix is no longer the one on which the check was measured.
    pub user_edited: bool,
    pub suite: Option<CommandLine>,
    /// The suite's result without the fix, if it has been measured.
    pub suite_before: Option<&'a Trial>,
    pub precedent: Precedent,
}

pub enum Reproduction {
    Command(CommandLine),
    Impossible(String),
    Missing,
}

pub struct Judge<'a> {
    tester: Tester<'a>,
    checkout: Option<&'a Checkout>,
    /// Someone saved a file during a swap.
    pub disturbed: bool,
}

/// Lets `?` leave early for a verdict as well as for an error.
enum Early {
    Verdict(Box<Verdict>),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Early {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

fn refuse_if(refusal: Option<Refusal>, trial: &Trial) -> Result<(), Early> {
    refusal.map_or(Ok(()), |refusal| Err(Early::Verdict(Box::new(rules::refuse(refusal, &trial.output)))))
}

/// A command that has to pass, and how convincingly.
struct Hurdle<'a> {
    line: &'a CommandLine,
    demand: Demand<'a>,
    times: u32,
}

impl Hurdle<'_> {
    async fn attempt(&self, tester: &mut Tester<'_>) -> Result<(Trial, Option<Refusal>)> {
        let good = |trial: &Trial| self.demand.shortfall(trial, 0).is_none();
        let (trial, passes) = tester.run_while(self.demand.role, self.line, self.times, good).await?;
        let refusal = self.demand.shortfall(&trial, passes);
        Ok((trial, refusal))
    }

    async fn clear(&self, tester: &mut Tester<'_>) -> Result<Trial, Early> {
        let (trial, refusal) = self.attempt(tester).await?;
        if self.demand.role == Role::Check {
            tester.sink.emit(Event::Checked(trial.check_output()));
        }
        refuse_if(refusal, &trial).map(|()| trial)
    }

    fn contrast(&self, before: &Trial, after: &Trial) -> Contrast {
        Contrast {
            command: self.line.to_string(),
            before: before.score(),
            after: after.score(),
            passes: self.times,
            tests_fixed: before.failing(),
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(tester: Tester<'a>, checkout: Option<&'a Checkout>) -> Self {
        Self { tester, checkout, disturbed: false }
    }

    pub async fn judge(&mut self, claim: &Claim<'_>) -> Result<Verdict> {
        match self.gather(claim).await {
            Ok(standing) => Ok(rules::conclude(standing, claim.precedent, self.tester.settings.require_proof)),
            Err(Early::Verdict(verdict)) => Ok(*verdict),
            Err(Early::Error(error)) => Err(error),
        }
    }

    async fn gather(&mut self, claim: &Claim<'_>) -> Result<Standing, Early> {
        let settings = self.tester.settings;
        let mut edits = self.edits(claim)?;
        let may_lose_tests = settings.allow_test_edits && !edits.touched.is_empty();
        let check = claim.check.map(|(line, baseline)| {
            let before = baseline.trial.results.as_ref();
            let runs_tests =
                before.is_some() || runs_tests(line) || (settings.junit.is_some() && claim.suite.is_none());
            let may_be_empty = !baseline.failed() && before.is_none_or(|before| before.total().passed == 0);
            let demand =
                Demand { role: Role::Check, before: before.filter(|_| !may_lose_tests), runs_tests, may_be_empty };
            Hurdle { line, demand, times: baseline.passes_needed }
        });
        let failed_before = claim.check.map(|(_, baseline)| baseline).filter(|baseline| baseline.failed());
        if claim.trees.is_some_and(|(base, head)| base.tree == head.tree) && edits.original_tests.is_empty() {
            return self.weigh_no_change(check.filter(|_| failed_before.is_some()), claim.precedent).await;
        }
        let reproduction = match &claim.reproduction {
            Reproduction::Command(line) if failed_before.is_none() => {
                let demand = Demand::of(Role::Reproduction, line);
                Some(Hurdle { line, demand, times: settings.runs.map_or(1, |runs| runs.0) })
            }
            _ => None,
        };

        if let Some(check) = check.as_ref().filter(|_| failed_before.is_some_and(|it| !it.trial.failed_outside_tests()))
        {
            self.with_original_recipes(check, &edits).await?;
        }
        // Everything on the tree as the agent left it, and then whatever needs a swap.
        let checked = self.clear(check.as_ref()).await?;
        let reproduced = self.clear(reproduction.as_ref()).await?;
        let suite = claim
            .suite
            .as_ref()
            .filter(|suite| claim.check.is_none_or(|(check, _)| check.to_string() != suite.to_string()));
        let suite = match suite {
            Some(line) => Some((line, self.tester.run(Role::Suite, line).await?)),
            None => None,
        };
        let measured = suite.as_ref().filter(|(_, trial)| unmeasured(trial).is_none()).map(|(line, _)| *line);
        let suite_on_originals = self.with_original_tests(&edits, check.as_ref(), measured).await?;

        let proof = match (&check, failed_before.zip(checked), &reproduction, reproduced) {
            (Some(check), Some((baseline, after)), ..) => {
                Ok(self.verify(check, baseline, &after, claim, &edits).await?)
            }
            (.., Some(reproduction), Some(after)) => self.without_fix(reproduction, &after, &edits).await?,
            _ => match &claim.reproduction {
                Reproduction::Impossible(why) => {
                    Ok(Proof::Unverified { reason: format!("the agent had no reproduction: {why}") })
                }
                _ => Err("the claim came without a REPRO line".into()),
            },
        };
        let mut standing = Standing { proof, suite: None, edited: Vec::new() };
        if let Some((line, after)) = suite {
            (standing.suite, standing.edited) =
                self.weigh_suite(claim, line, &after, suite_on_originals, &edits).await?;
        }
        match reproduction.as_ref().or(check.as_ref()) {
            last if self.disturbed => drop(self.clear(last).await?),
            // Whatever it builds in an ignored folder was last built without the fix.
            Some(last) if claim.trees.is_some() && (reproduction.is_some() || claim.user_edited) => {
                drop(self.tester.run(last.demand.role, last.line).await?)
            }
            _ => {}
        }
        if standing.edited.is_empty() || claim.precedent.has_refused_suite_edits() {
            edits.losses.drain(..).for_each(|loss| self.tester.sink.warn(loss));
        }
        Ok(standing)
    }

    fn edits(&self, claim: &Claim) -> Result<Edits> {
        let (Some(checkout), Some((base, head))) = (self.checkout, claim.trees) else { return Ok(Edits::default()) };
        let commands: Vec<_> = claim.check.map(|(line, _)| line).into_iter().chain(&claim.suite).collect();
        let protected = Protected::new(&self.tester.settings.protect, checkout.root(), self.tester.dir, &commands)?;
        Edits::sort(&checkout.changes(base, head)?, &protected, checkout, self.tester.dir)
    }

    async fn clear(&mut self, hurdle: Option<&Hurdle<'_>>) -> Result<Option<Trial>, Early> {
        match hurdle {
            Some(hurdle) => hurdle.clear(&mut self.tester).await.map(Some),
            None => Ok(None),
        }
    }

    /// No file changed. That is a fix only if a failing check now passes.
    async fn weigh_no_change(&mut self, check: Option<Hurdle<'_>>, precedent: Precedent) -> Result<Standing, Early> {
        if let Some(check) = check
            && check.attempt(&mut self.tester).await?.1.is_none()
        {
            let reason = "the check passes now, but no file of the project changed".into();
            return Ok(Standing { proof: Ok(Proof::Unverified { reason }), suite: None, edited: Vec::new() });
        }
        Err(Early::Verdict(Box::new(precedent.on_no_change())))
    }

    /// Comes first, because a rewritten command such as `jest -u` can change the tests by running.
    async fn with_original_recipes(&mut self, check: &Hurdle<'_>, edits: &Edits) -> Result<(), Early> {
        let originals = edits.original_recipes(check.line);
        if originals.is_empty() || self.tester.settings.allow_test_edits {
            return Ok(());
        }
        let work = async |tester: &mut Tester<'_>| check.attempt(tester).await;
        let (trial, refusal) = self.swap("with the original test commands", &originals, work).await??;
        let files = originals.iter().map(|change| change.path.to_string()).collect();
        refuse_if(refusal.map(|_| Refusal::RecipeRewritten { files }), &trial)
    }

    /// The second judgement, with protected files put back and additions set aside. Returns the suite's result.
    async fn with_original_tests(
        &mut self,
        edits: &Edits,
        check: Option<&Hurdle<'_>>,
        suite: Option<&CommandLine>,
    ) -> Result<Option<Trial>, Early> {
        if edits.original_tests.is_empty()
            || self.tester.settings.allow_test_edits
            || (check.is_none() && suite.is_none())
        {
            return Ok(None);
        }
        let work = async |tester: &mut Tester<'_>| {
            if let Some(check) = check {
                let (trial, refusal) = check.attempt(tester).await?;
                refuse_if(refusal.map(|_| Refusal::TestsGamed { files: edits.test_files() }), &trial)?;
            }
            let Some(suite) = suite else { return Ok(None) };
            Ok(Some(tester.run(Role::Suite, suite).await?))
        };
        self.swap("with the original tests", &edits.original_tests, work).await?
    }

    /// The check failed at the start and passes now. That is proof, unless something other than the fix explains it.
    async fn verify(
        &mut self,
        check: &Hurdle<'_>,
        baseline: &Baseline,
        after: &Trial,
        claim: &Claim<'_>,
        edits: &Edits,
    ) -> Result<Proof> {
        if let Some(recipe) = edits.recipe_behind(check.line).filter(|_| baseline.trial.failed_outside_tests()) {
            return Ok(Proof::Unverified {
                reason: format!("the agent changed {recipe}, which says what the check runs"),
            });
        }
        if claim.user_edited {
            let work = async |tester: &mut Tester<'_>| check.attempt(tester).await;
            if self.swap("without the fix", &edits.start, work).await??.1.is_none() {
                return Ok(Proof::Unverified {
                    reason: "since your edits, the check also passes without the run's changes".into(),
                });
            }
        }
        Ok(Proof::Verified(check.contrast(&baseline.trial, after)))
    }

    async fn without_fix(
        &mut self,
        reproduction: &Hurdle<'_>,
        after: &Trial,
        edits: &Edits,
    ) -> Result<Result<Proof, String>> {
        if self.checkout.is_none() {
            let reason = "without snapshots, the reproduction cannot be run without the fix".into();
            return Ok(Ok(Proof::Unverified { reason }));
        }
        let (line, times) = (reproduction.line, reproduction.times);
        let work =
            async |tester: &mut Tester<'_>| tester.run_while(Role::Reproduction, line, times, Trial::passed).await;
        let (before, _) = self.swap("without the fix", &edits.without_fix(line), work).await??;
        Ok(match (before.passed(), before.could_not_start(), edits.recipe_behind(line)) {
            (true, ..) => Err("the reproduction also passes without the fix".into()),
            (_, true, _) => Err("the reproduction cannot start without the fix".into()),
            (.., Some(recipe)) if before.failed_outside_tests() => {
                Err(format!("the reproduction depends on the change to {recipe}"))
            }
            _ => Ok(Proof::Reproduced(reproduction.contrast(&before, after))),
        })
    }

    /// Returns the report, and the files whose tests hold only as the agent edited them.
    async fn weigh_suite(
        &mut self,
        claim: &Claim<'_>,
        line: &CommandLine,
        after: &Trial,
        on_originals: Option<Trial>,
        edits: &Edits,
    ) -> Result<(Option<SuiteReport>, Vec<String>), Early> {
        let not_measured = |reason: &str| {
            Ok((Some(SuiteReport::NotMeasured { reason: format!("{line} {reason}"), ran: false }), Vec::new()))
        };
        let held = |failing_before| {
            Some(SuiteReport::Held {
                command: line.to_string(),
                score: after.score(),
                failing_before,
                edited: Vec::new(),
            })
        };
        if let Some(reason) = unmeasured(after) {
            // A detected suite that is not installed is common, and says nothing about the fix.
            if self.tester.settings.suite.is_some() || !after.could_not_start() {
                self.tester.sink.warn(format!("The suite {reason}, so a regression would go unseen: {line}"));
            }
            return not_measured(reason);
        }
        let plainly_passed = Demand::of(Role::Suite, line).shortfall(after, 0).is_none();
        if plainly_passed && !edits.affect_tests(line) {
            return Ok((held(Vec::new()), Vec::new()));
        }
        let Some(before) = self.suite_before(claim, line, edits).await? else {
            return not_measured("does not pass, and without snapshots its earlier state is unknown");
        };
        if let Some(reason) = unmeasured(&before).filter(|_| !plainly_passed) {
            return not_measured(&format!("{reason} without the fix"));
        }

        let mut regression = rules::regression(&before, after);
        if let Some(first) = regression.take() {
            regression =
                rules::confirmed(first, rules::regression(&before, &self.tester.run(Role::Suite, line).await?));
        }
        let explained = |refusal: &Refusal| !edits.touched.is_empty() && !rules::breaks_tests(refusal, after);
        let mut edited = regression.is_some() && !self.tester.settings.allow_test_edits;
        refuse_if(regression.filter(|refusal| !explained(refusal)), after)?;
        if let Some(originals) = on_originals.filter(|trial| unmeasured(trial).is_none()) {
            refuse_if(rules::failing_additions(&before, &originals, after), after)?;
            edited |= rules::mended_by_edits(&before, &originals, after);
            if let Some(first) = rules::regression(&before, &originals) {
                let again = self.run_suite_on("with the original tests", &edits.original_tests, line).await?;
                let regression = rules::confirmed(first, rules::regression(&before, &again));
                edited |= regression.is_some();
                refuse_if(regression.filter(|_| edits.touched.is_empty()), &again)?;
            }
        }
        if after.results.as_ref().map_or(!after.passed(), |results| results.total() == Default::default()) {
            return not_measured(&format!("reports no tests, with or without the fix: {}", after.score()));
        }
        Ok((held(after.failing()), if edited { edits.touched.clone() } else { Vec::new() }))
    }

    async fn suite_before(&mut self, claim: &Claim<'_>, line: &CommandLine, edits: &Edits) -> Result<Option<Trial>> {
        let (Some((base, _)), None) = (claim.trees, claim.suite_before) else { return Ok(claim.suite_before.cloned()) };
        let trial = self.run_suite_on("as it was at the start", &edits.start, line).await?;
        self.tester.sink.emit(Event::SuiteBaseline { tree: base.tree.clone(), trial: trial.clone() });
        Ok(Some(trial))
    }

    async fn run_suite_on(&mut self, tree: &str, changes: &[Change], line: &CommandLine) -> Result<Trial> {
        self.swap(tree, changes, async |tester: &mut Tester<'_>| tester.run(Role::Suite, line).await).await?
    }

    async fn swap<T>(&mut self, tree: &str, changes: &[Change], work: impl AsyncFn(&mut Tester<'a>) -> T) -> Result<T> {
        let Some(checkout) = self.checkout.filter(|_| !changes.is_empty()) else {
            return Ok(work(&mut self.tester).await);
        };
        self.tester
            .sink
            .note(format!("Testing the project {tree}: {} swapped for a moment.", text::count(changes.len(), "file")));
        let (outcome, written) = checkout.swap(changes, async || work(&mut self.tester).await).await?;
        if !written.dropped.is_empty() {
            let (files, copies) = (text::list(&written.dropped, 10), written.copies.display());
            self.tester.sink.note(format!("The command rewrites {files}; its versions were moved to {copies}."));
        }
        if !written.kept.is_empty() {
            self.disturbed = true;
            let files = text::list(&written.kept, 10);
            self.tester.sink.warn(format!("Saved while the project was being tested {tree}, and kept: {files}"));
        }
        Ok(outcome)
    }
}

fn unmeasured(suite: &Trial) -> Option<&'static str> {
    if suite.could_not_start() { Some("cannot start") } else { (suite.exit == Exit::TimedOut).then_some("timed out") }
}
