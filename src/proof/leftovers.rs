//! Sends a claim back once if it adds files that look left over, because they would be delivered with the fix.

use super::claim::{Claim, Claimant};
use crate::model::change_summary::ChangeSummary;
use crate::model::evidence::{Refusal, Verdict};

/// The endings of the backups that editors, `sed` and `patch` leave.
const BACKUP_ENDINGS: [&str; 7] = [".bak", ".backup", ".orig", ".rej", ".old", ".tmp", "~"];
const LOG_ENDINGS: [&str; 2] = [".log", "nohup.out"];

/// Replaces an acceptance with a refusal. The evidence still counts if the run reaches a limit before the next claim.
pub fn ask_to_remove(verdict: Verdict, claim: &Claim, change: &ChangeSummary) -> Verdict {
    let may_ask =
        claim.rules.ask_for_better_claim && matches!(claim.claimant, Claimant::Agent(earlier) if !earlier.leftovers);
    let leftovers: Vec<_> = change.new_files.iter().filter(|path| looks_left_over(path, change)).cloned().collect();
    match verdict {
        Verdict::Accepted(evidence) if may_ask && !leftovers.is_empty() => Verdict::Refused {
            refusal: Refusal::Leftovers { leftovers, new_files: change.new_files.clone() },
            output: String::new(),
            fallback: Some(evidence),
        },
        other => other,
    }
}

fn looks_left_over(path: &String, change: &ChangeSummary) -> bool {
    let has_one_of = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
    // A log among the tests is likely to be their input.
    has_one_of(&BACKUP_ENDINGS) || (has_one_of(&LOG_ENDINGS) && !change.test_files.contains(path))
}
