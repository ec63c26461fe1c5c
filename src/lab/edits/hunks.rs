//! Cuts a fix into hunks, each of which can be taken out alone. A hunk is a run of changed lines.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use similar::{Algorithm, DiffTag};

use crate::model::review::HunkPlace;
use crate::snapshots::{Change, Mode, Snapshots};

/// Nobody expects a test to need these.
const PROSE_ENDINGS: [&str; 4] = [".md", ".rst", ".adoc", ".markdown"];

pub struct Hunk {
    pub place: HunkPlace,
    /// From the file with the fix to the file without any of it.
    whole_file: Change,
    /// `None` if the hunk is the whole change to its file.
    lines: Option<Lines>,
}

struct Lines {
    with_fix: Range<usize>,
    without_fix: Range<usize>,
}

impl Hunk {
    /// The change that takes this hunk out, and leaves the others.
    pub fn removal(&self, snapshots: &Snapshots) -> Result<Change> {
        let (Some(lines), Some(entry)) = (&self.lines, &self.whole_file.from) else {
            return Ok(self.whole_file.clone());
        };
        let with_fix = snapshots.read(entry)?;
        let without_fix = snapshots.read_or_empty(&self.whole_file.to)?;
        let contents = lines.taken_out(&lines_of(&with_fix), &lines_of(&without_fix));
        Ok(Change { to: Some(snapshots.entry_for(&contents, entry.mode)?), ..self.whole_file.clone() })
    }
}

impl Lines {
    fn taken_out(&self, with_fix: &[&[u8]], without_fix: &[&[u8]]) -> Vec<u8> {
        let mut lines = with_fix.to_vec();
        lines.splice(self.with_fix.clone(), without_fix[self.without_fix.clone()].iter().copied());
        lines.concat()
    }
}

/// `undoing` leads from the tree with the fix to the tree without it.
pub fn cut(undoing: Vec<Change>, snapshots: &Snapshots) -> Result<Vec<Hunk>> {
    let mut hunks = Vec::new();
    for change in undoing {
        let file = change.path.to_string();
        if change.from == change.to || PROSE_ENDINGS.iter().any(|ending| file.ends_with(ending)) {
            continue;
        }
        let runs = changed_lines_of(&change, snapshots)?;
        if runs.is_empty() {
            hunks.push(Hunk { place: HunkPlace { file, line: 1 }, whole_file: change, lines: None });
            continue;
        }
        for lines in runs {
            let place = HunkPlace { file: file.clone(), line: lines.with_fix.start + 1 };
            hunks.push(Hunk { place, whole_file: change.clone(), lines: Some(lines) });
        }
    }
    Ok(hunks)
}

/// Empty for a file that is new, deleted, binary or a link, or of which only the mode has changed.
fn changed_lines_of(undoing: &Change, snapshots: &Snapshots) -> Result<Vec<Lines>> {
    let (Some(with_fix), Some(without_fix)) = (&undoing.from, &undoing.to) else { return Ok(Vec::new()) };
    if with_fix.mode == Mode::Link || without_fix.mode == Mode::Link {
        return Ok(Vec::new());
    }
    let with_fix = snapshots.read(with_fix)?;
    let without_fix = snapshots.read(without_fix)?;
    if with_fix.contains(&0) || without_fix.contains(&0) {
        return Ok(Vec::new());
    }
    Ok(changed_lines(&lines_of(&with_fix), &lines_of(&without_fix)))
}

fn changed_lines(with_fix: &[&[u8]], without_fix: &[&[u8]]) -> Vec<Lines> {
    let deadline = Instant::now() + Duration::from_secs(1);
    let mut runs = Vec::new();
    // The ranges of an insertion or a deletion can be off on the side that has no lines, so they are counted here.
    let mut at_with_fix = 0;
    let mut at_without_fix = 0;
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, with_fix, without_fix, Some(deadline)) {
        let lines = Lines {
            with_fix: at_with_fix..at_with_fix + operation.old_range().len(),
            without_fix: at_without_fix..at_without_fix + operation.new_range().len(),
        };
        at_with_fix = lines.with_fix.end;
        at_without_fix = lines.without_fix.end;
        if operation.tag() != DiffTag::Equal {
            runs.push(lines);
        }
    }
    runs
}

fn lines_of(contents: &[u8]) -> Vec<&[u8]> {
    contents.split_inclusive(|byte| *byte == b'\n').collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn one_hunk_is_taken_out_and_the_others_stay() {
        let with_fix = lines_of(b"new\na\nB\nc\n");
        let without_fix = lines_of(b"a\nb\nc\nold");
        let hunks = changed_lines(&with_fix, &without_fix);
        let results: Vec<_> = hunks.iter().map(|hunk| hunk.taken_out(&with_fix, &without_fix)).collect();
        assert_eq!(results, [&b"a\nB\nc\n"[..], b"new\na\nb\nc\n", b"new\na\nB\nc\nold"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn taking_out_every_hunk_gives_the_file_without_the_fix(fixed in "([abc]\n){0,12}", old in "([abc]\n){0,12}") {
            let without_fix = lines_of(old.as_bytes());
            let mut contents = fixed.clone().into_bytes();
            for hunk in changed_lines(&lines_of(fixed.as_bytes()), &without_fix).iter().rev() {
                contents = hunk.taken_out(&lines_of(&contents), &without_fix);
            }
            prop_assert_eq!(contents, old.as_bytes());
        }
    }
}
