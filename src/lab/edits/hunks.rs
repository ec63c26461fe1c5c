//! Splits a fix into hunks that can be reverted one at a time. A hunk is a run of changed lines.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use similar::{Algorithm, DiffTag};

use crate::model::review::HunkPlace;
use crate::snapshots::{Change, Mode, Snapshots};

/// Extensions of documentation files, which no test is expected to need.
const DOC_EXTENSIONS: [&str; 4] = [".md", ".rst", ".adoc", ".markdown"];

pub fn is_documentation(path: &str) -> bool {
    DOC_EXTENSIONS.iter().any(|ending| path.ends_with(ending))
}

pub struct FixHunk {
    pub place: HunkPlace,
    /// The change that reverts the whole fix in this file.
    whole_file: Change,
    /// The hunk's lines, or `None` if the hunk is the whole change to its file.
    lines: Option<HunkLines>,
}

struct HunkLines {
    with_fix: Range<usize>,
    without_fix: Range<usize>,
}

impl FixHunk {
    /// The change that reverts this hunk and keeps the others.
    pub fn removal(&self, snapshots: &Snapshots) -> Result<Change> {
        let (Some(lines), Some(entry)) = (&self.lines, &self.whole_file.from) else {
            return Ok(self.whole_file.clone());
        };
        let with_fix = snapshots.read(entry)?;
        let without_fix = snapshots.read_or_empty(&self.whole_file.to)?;
        let contents = lines.reverted(&lines_of(&with_fix), &lines_of(&without_fix));
        Ok(Change { to: Some(snapshots.entry_for(&contents, entry.mode)?), ..self.whole_file.clone() })
    }
}

impl HunkLines {
    fn reverted(&self, with_fix: &[&[u8]], without_fix: &[&[u8]]) -> Vec<u8> {
        let mut lines = with_fix.to_vec();
        lines.splice(self.with_fix.clone(), without_fix[self.without_fix.clone()].iter().copied());
        lines.concat()
    }
}

/// Splits a fix into hunks. `revert` lists the changes that revert the fix.
pub fn split(revert: Vec<Change>, snapshots: &Snapshots) -> Result<Vec<FixHunk>> {
    let mut hunks = Vec::new();
    for change in revert {
        let file = change.path.to_string();
        if change.from == change.to || is_documentation(&file) {
            continue;
        }
        let runs = changed_lines_of(&change, snapshots)?;
        if runs.is_empty() {
            hunks.push(FixHunk { place: HunkPlace { file, line: 1 }, whole_file: change, lines: None });
            continue;
        }
        for lines in runs {
            let place = HunkPlace { file: file.clone(), line: lines.with_fix.start + 1 };
            hunks.push(FixHunk { place, whole_file: change.clone(), lines: Some(lines) });
        }
    }
    Ok(hunks)
}

/// The ranges of changed lines in a file. Empty if the file is new, deleted, binary or a link, or if only its mode has
/// changed.
fn changed_lines_of(revert: &Change, snapshots: &Snapshots) -> Result<Vec<HunkLines>> {
    let (Some(with_fix), Some(without_fix)) = (&revert.from, &revert.to) else { return Ok(Vec::new()) };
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

fn changed_lines(with_fix: &[&[u8]], without_fix: &[&[u8]]) -> Vec<HunkLines> {
    let deadline = Instant::now() + Duration::from_secs(1);
    let mut runs = Vec::new();
    // The ranges of an insertion or a deletion can be off on the side that has no lines, so they are counted here.
    let mut at_with_fix = 0;
    let mut at_without_fix = 0;
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, with_fix, without_fix, Some(deadline)) {
        let lines = HunkLines {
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
    fn reverting_one_hunk_keeps_the_others() {
        let with_fix = lines_of(b"new\na\nB\nc\n");
        let without_fix = lines_of(b"a\nb\nc\nold");
        let hunks = changed_lines(&with_fix, &without_fix);
        let results: Vec<_> = hunks.iter().map(|hunk| hunk.reverted(&with_fix, &without_fix)).collect();
        assert_eq!(results, [&b"a\nB\nc\n"[..], b"new\na\nb\nc\n", b"new\na\nB\nc\nold"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn reverting_every_hunk_gives_the_file_without_the_fix(fixed in "([abc]\n){0,12}", old in "([abc]\n){0,12}") {
            let without_fix = lines_of(old.as_bytes());
            let mut contents = fixed.clone().into_bytes();
            for hunk in changed_lines(&lines_of(fixed.as_bytes()), &without_fix).iter().rev() {
                contents = hunk.reverted(&lines_of(&contents), &without_fix);
            }
            prop_assert_eq!(contents, old.as_bytes());
        }
    }
}
