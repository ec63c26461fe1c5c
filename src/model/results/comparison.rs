//! How the results of two runs compare. The time taken grows with the number of tests, and not with its square.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Fate, Loss, Results, Status, Tally, group_of};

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
                    losses.push(Loss { test: id.clone(), fate: Fate::Fails });
                }
            }
        }
        losses.extend(comparison.losses());
        // A newly passing case of a test could hide another of its cases that now fails.
        let lost_groups: HashSet<_> = losses.iter().map(|loss| loss.test.clone()).collect();
        for case in self.cases_failing_in(after) {
            if case.has_lost_a_pass() && !lost_groups.contains(&group_of(case.id)) {
                losses.push(Loss { test: case.id.into(), fate: Fate::Fails });
            }
        }
        losses
    }

    /// Whether tests that share an id fail in `after`, and nothing says if those are the ones that failed before.
    pub fn has_namesakes_failing_in(&self, after: &Self) -> bool {
        self.cases_failing_in(after).iter().any(|case| case.before.len() != case.after.len() && case.had_a_pass())
    }

    fn cases_failing_in<'a>(&self, after: &'a Self) -> Vec<Case<'a>> {
        // Where each group is one test, comparing the groups has said all.
        if self.exact.len() <= self.groups.len() && after.exact.len() <= after.groups.len() {
            return Vec::new();
        }
        let mut cases = HashMap::new();
        for (id, _) in after.exact.iter().filter(|(_, status)| *status == Status::Failed) {
            cases.insert(id, Case { id, before: Vec::new(), after: Vec::new() });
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
        for (file, fate) in &after.unloaded {
            if self.unloaded.get(file) == Some(&Fate::Fails) {
                losses.push(Loss { test: file.clone(), fate: *fate });
            }
        }
        losses
    }
}

/// One full id, with each of its results in two runs. Assertions in TAP, and tests in different crates, can share one.
struct Case<'a> {
    id: &'a str,
    before: Vec<Status>,
    after: Vec<Status>,
}

impl Case<'_> {
    fn had_a_pass(&self) -> bool {
        self.before.contains(&Status::Passed)
    }

    /// Tests that share an id are told apart by their order, as long as there are as many of them.
    fn has_lost_a_pass(&self) -> bool {
        if self.before.len() == self.after.len() {
            return self.before.iter().zip(&self.after).any(|pair| pair == (&Status::Passed, &Status::Failed));
        }
        let failures = |statuses: &[Status]| statuses.iter().filter(|status| **status == Status::Failed).count();
        self.had_a_pass() && failures(&self.after) > failures(&self.before)
    }
}

/// Two runs of one command. The earlier run says how many passes each group owes in the later one.
struct Comparison<'a> {
    before: &'a Results,
    after: &'a Results,
    must_pass: MustPass,
}

enum MustPass {
    WhatPassed,
    /// What passed, and what failed too.
    WhatRan,
}

impl Comparison<'_> {
    /// The groups that pass less often than they owe, and last the tests without a name, if they do.
    fn losses(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        let mut stand_ins = self.stand_ins();
        let retried = self.retried_cases();
        for (id, before) in &self.before.groups {
            let mut owed = self.passes_owed(*before);
            let after = self.after.groups.get(id);
            if let Some(cases) = retried.get(id)
                && after.is_none_or(|after| after.failed == 0 && after.skipped <= before.skipped)
            {
                // A test that passes at once is not tried again, so it owes one pass however often it ran before.
                owed = owed.min(cases.len() as u32);
            }
            let is_paid = match after {
                Some(after) => after.passed >= owed,
                None => stand_ins.take(id, owed),
            };
            if !is_paid {
                losses.push(Loss { test: id.clone(), fate: self.fate(*before, after.copied().unwrap_or_default()) });
            }
        }

        // A test that had no name may have one in the later run.
        let unnamed_after = self.new_groups().fold(self.after.unnamed, |sum, (_, tally)| sum.plus(*tally));
        if unnamed_after.passed < self.passes_owed(self.before.unnamed) {
            losses.push(Loss { test: UNNAMED.into(), fate: self.fate(self.before.unnamed, unnamed_after) });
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

    fn passes_owed(&self, before: Tally) -> u32 {
        match self.must_pass {
            MustPass::WhatPassed => before.passed,
            MustPass::WhatRan => before.passed.saturating_add(before.failed),
        }
    }

    /// What became of the passes that a group owes and lacks.
    fn fate(&self, before: Tally, after: Tally) -> Fate {
        let failures_to_fix = self.passes_owed(before) - before.passed;
        let failures_allowed = before.failed - failures_to_fix;
        if after.failed > failures_allowed {
            Fate::Fails
        } else if after.skipped > before.skipped {
            Fate::Skipped
        } else {
            Fate::Gone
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

    fn stand_ins(&self) -> StandIns {
        let mut retitled = BTreeMap::new();
        for (id, tally) in self.new_groups() {
            *retitled.entry(wording(id)).or_default() += tally.passed;
        }
        let unnamed = self.after.unnamed.passed.saturating_sub(self.passes_owed(self.before.unnamed));
        StandIns { unnamed, retitled }
    }
}

/// Passes of the later run that can stand in for a group which it does not name. Each is used once.
struct StandIns {
    /// Passes without a name, beyond those owed. A quiet runner names a test only while it fails.
    unnamed: u32,
    /// The passes of new groups, by their [`wording`].
    retitled: BTreeMap<Vec<String>, u32>,
}

impl StandIns {
    /// Uses up `owed` passes for the group `id`, if there are that many of one kind.
    fn take(&mut self, id: &str, owed: u32) -> bool {
        if self.unnamed >= owed {
            self.unnamed -= owed;
            true
        } else if let Some(passes) = self.retitled.get_mut(&wording(id))
            && *passes >= owed
        {
            *passes -= owed;
            true
        } else {
            false
        }
    }
}

/// A title without its numbers, which may be values from the code, as in "accepts up to 10".
fn wording(id: &str) -> Vec<String> {
    // ava puts the file before a title only once there are several files.
    let title = id.rsplit(" › ").next().unwrap_or(id);
    title.split(' ').filter(|word| word.parse::<f64>().is_err()).map(str::to_owned).collect()
}
