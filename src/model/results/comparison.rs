//! Compares the test results of two runs, without taking quadratic time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Loss, LossKind, Results, Status, Tally, group_of};

pub(super) const UNNAMED: &str = "tests that the runner does not name";

impl Results {
    /// Tests that passed in `self` and do not in `after`.
    pub fn regressions(&self, after: &Self) -> Vec<Loss> {
        let comparison = Comparison { before: self, after, must_pass: MustPass::WhatPassed };
        let mut losses = Vec::new();
        // A quiet runner names only failures, and a newly passing test could hide one in the counts.
        if self.unnamed.passed > 0 {
            for (id, tally) in comparison.new_groups() {
                if tally.failed > 0 {
                    losses.push(Loss { test: id.clone(), kind: LossKind::Fails });
                }
            }
        }
        losses.extend(comparison.losses());
        // A newly passing case of a test could hide another of its cases that now fails.
        let lost_groups: HashSet<_> = losses.iter().map(|loss| loss.test.clone()).collect();
        for case in self.cases_failing_in(after) {
            if case.has_lost_a_pass() && !lost_groups.contains(&group_of(case.id)) {
                losses.push(Loss { test: case.id.into(), kind: LossKind::Fails });
            }
        }
        losses
    }

    /// Whether tests that share an id fail in `after`, and it is unclear whether the same ones failed before.
    pub fn has_ambiguous_failures_in(&self, after: &Self) -> bool {
        self.cases_failing_in(after).iter().any(|case| case.before.len() != case.after.len() && case.had_a_pass())
    }

    fn cases_failing_in<'a>(&self, after: &'a Self) -> Vec<StatusesOfId<'a>> {
        // If every group holds one test, comparing the groups is enough.
        if self.exact.len() <= self.groups.len() && after.exact.len() <= after.groups.len() {
            return Vec::new();
        }
        let mut cases = HashMap::new();
        for (id, _) in after.exact.iter().filter(|(_, status)| *status == Status::Failed) {
            cases.insert(id, StatusesOfId { id, before: Vec::new(), after: Vec::new() });
        }
        for (id, status) in &self.exact {
            if let Some(case) = cases.get_mut(id) {
                case.before.push(*status);
            }
        }
        for (id, status) in &after.exact {
            if let Some(case) = cases.get_mut(id) {
                case.after.push(*status);
            }
        }
        let mut cases: Vec<_> = cases.into_values().collect();
        cases.sort_unstable_by_key(|case| case.id);
        cases
    }

    /// Tests that ran in `self`, passing or failing, and do not pass in `after`.
    pub fn unfixed(&self, after: &Self) -> Vec<Loss> {
        let mut losses = Comparison { before: self, after, must_pass: MustPass::WhatRan }.losses();
        // A file that failed to load is not fixed by skipping itself.
        for (file, kind) in &after.unloaded {
            if self.unloaded.get(file) == Some(&LossKind::Fails) {
                losses.push(Loss { test: file.clone(), kind: *kind });
            }
        }
        losses
    }
}

/// The results of one full test id in two runs. TAP assertions and tests in different crates can share an id.
struct StatusesOfId<'a> {
    id: &'a str,
    before: Vec<Status>,
    after: Vec<Status>,
}

impl StatusesOfId<'_> {
    fn had_a_pass(&self) -> bool {
        self.before.contains(&Status::Passed)
    }

    /// Whether a test that passed now fails. Tests that share an id are matched by order if their number is unchanged.
    fn has_lost_a_pass(&self) -> bool {
        if self.before.len() == self.after.len() {
            return self.before.iter().zip(&self.after).any(|pair| pair == (&Status::Passed, &Status::Failed));
        }
        let failures = |statuses: &[Status]| statuses.iter().filter(|status| **status == Status::Failed).count();
        self.had_a_pass() && failures(&self.after) > failures(&self.before)
    }
}

/// Two runs of one command. The earlier run determines how many passes each group needs in the later one.
struct Comparison<'a> {
    before: &'a Results,
    after: &'a Results,
    must_pass: MustPass,
}

enum MustPass {
    WhatPassed,
    /// Every test that passed or failed.
    WhatRan,
}

impl Comparison<'_> {
    /// Returns the groups with too few passes, followed by one entry for unnamed tests if they have too few.
    fn losses(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        let mut substitutes = self.substitutes();
        let retried = self.retried_cases();
        for (id, before) in &self.before.groups {
            let mut required = self.required_passes(*before);
            let after = self.after.groups.get(id);
            if let Some(cases) = retried.get(id)
                && after.is_none_or(|after| after.failed == 0 && after.skipped <= before.skipped)
            {
                // A test that passes first time is not retried, so it needs only one pass however often it ran before.
                required = required.min(cases.len() as u32);
            }
            let has_enough_passes = match after {
                Some(after) => after.passed >= required,
                None => substitutes.take(id, required),
            };
            if !has_enough_passes {
                losses
                    .push(Loss { test: id.clone(), kind: self.loss_kind(*before, after.copied().unwrap_or_default()) });
            }
        }

        // A test that had no name may have one in the later run.
        let unnamed_after = self.new_groups().fold(self.after.unnamed, |sum, (_, tally)| sum.plus(*tally));
        if unnamed_after.passed < self.required_passes(self.before.unnamed) {
            losses.push(Loss { test: UNNAMED.into(), kind: self.loss_kind(self.before.unnamed, unnamed_after) });
        }
        losses
    }

    /// The full ids in each group that failed in the earlier run, and was recorded more than once.
    fn retried_cases(&self) -> BTreeMap<String, BTreeSet<&str>> {
        let mut cases: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let may_be_retried = |(_, tally): &(&String, &Tally)| tally.failed > 0 && tally.all() > 1;
        let groups: HashSet<_> = self.before.groups.iter().filter(may_be_retried).map(|(id, _)| id).collect();
        if groups.is_empty() {
            return cases;
        }
        for (id, _) in &self.before.exact {
            let group = group_of(id);
            if groups.contains(&group) {
                cases.entry(group).or_default().insert(id.as_str());
            }
        }
        cases
    }

    fn required_passes(&self, before: Tally) -> u32 {
        match self.must_pass {
            MustPass::WhatPassed => before.passed,
            MustPass::WhatRan => before.passed.saturating_add(before.failed),
        }
    }

    /// Classifies a group's missing passes as failed, skipped or gone.
    fn loss_kind(&self, before: Tally, after: Tally) -> LossKind {
        let failures_to_fix = self.required_passes(before) - before.passed;
        let failures_allowed = before.failed - failures_to_fix;
        if after.failed > failures_allowed {
            LossKind::Fails
        } else if after.skipped > before.skipped {
            LossKind::Skipped
        } else {
            LossKind::Gone
        }
    }

    /// The groups that only the later run names.
    fn new_groups(&self) -> impl Iterator<Item = (&String, &Tally)> {
        // Both are sorted, so one walk through each is enough.
        let mut old = self.before.groups.keys().peekable();
        self.after.groups.iter().filter(move |(id, _)| {
            while old.next_if(|old_id| old_id < id).is_some() {}
            old.peek() != Some(id)
        })
    }

    fn substitutes(&self) -> SubstitutePasses {
        let mut retitled = BTreeMap::new();
        for (id, tally) in self.new_groups() {
            *retitled.entry(words_without_numbers(id)).or_default() += tally.passed;
        }
        let unnamed = self.after.unnamed.passed.saturating_sub(self.required_passes(self.before.unnamed));
        SubstitutePasses { unnamed, retitled }
    }
}

/// Passes in the later run that can substitute for a group that it does not name. Each is used only once.
struct SubstitutePasses {
    /// Unnamed passes beyond the required number. A quiet runner names a test only when it fails.
    unnamed: u32,
    /// The passes of new groups, keyed by [`words_without_numbers`].
    retitled: BTreeMap<Vec<String>, u32>,
}

impl SubstitutePasses {
    /// Consumes `required` passes for the group `id`. Returns false if neither source has that many.
    fn take(&mut self, id: &str, required: u32) -> bool {
        if self.unnamed >= required {
            self.unnamed -= required;
            true
        } else if let Some(passes) = self.retitled.get_mut(&words_without_numbers(id))
            && *passes >= required
        {
            *passes -= required;
            true
        } else {
            false
        }
    }
}

/// The words of a title without its numbers, which may be values from the code, as in "accepts up to 10".
fn words_without_numbers(id: &str) -> Vec<String> {
    // ava puts the file before a title only once there are several files.
    let title = id.rsplit(" › ").next().unwrap_or(id);
    title.split(' ').filter(|word| word.parse::<f64>().is_err()).map(str::to_owned).collect()
}
