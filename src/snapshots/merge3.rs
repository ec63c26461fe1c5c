//! A three-way merge in which only edits to the same lines conflict. In git's merge, edits to adjacent lines do too.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use similar::{Algorithm, DiffTag};

use super::change::{Entry, Mode};
use super::store::Snapshots;

/// Two versions of something, and the one that both started from.
#[derive(Clone, Copy)]
pub struct Sides<T> {
    pub base: T,
    /// The side that wins a conflict.
    pub ours: T,
    pub theirs: T,
}

#[derive(Debug, PartialEq)]
pub struct Merge3Result<T> {
    pub result: T,
    /// Whether an edit of `theirs` was dropped, because `ours` edits the same lines.
    pub conflicted: bool,
}

impl<T: PartialEq + Copy> Sides<T> {
    /// The result of a merge in which the sides agree, or only one of them has changed.
    pub(super) fn uncontested(self) -> Option<T> {
        if self.ours == self.base {
            Some(self.theirs)
        } else if self.theirs == self.base || self.theirs == self.ours {
            Some(self.ours)
        } else {
            None
        }
    }
}

impl<'a> Sides<&'a Option<Entry>> {
    /// The three files, if they can be merged line by line: none is missing, and none is a link.
    pub(super) fn regular_files(self) -> Option<Sides<&'a Entry>> {
        let regular = |version: &'a Option<Entry>| version.as_ref().filter(|entry| entry.mode != Mode::Link);
        Some(Sides { base: regular(self.base)?, ours: regular(self.ours)?, theirs: regular(self.theirs)? })
    }
}

impl Sides<&Entry> {
    pub(super) fn merged_mode(self) -> Mode {
        if self.ours.mode == self.base.mode { self.theirs.mode } else { self.ours.mode }
    }
}

impl Snapshots {
    /// Applies the edits of both sides to `base`, dropping the edits of `theirs` that conflict. `None` means that the
    /// file does not exist.
    pub fn merge3(&self, sides: Sides<&Option<Entry>>) -> Result<Merge3Result<Option<Entry>>> {
        if let Some(version) = sides.uncontested() {
            return Ok(Merge3Result { result: version.clone(), conflicted: false });
        }
        let keep_ours = Merge3Result { result: sides.ours.clone(), conflicted: true };
        let Some(files) = sides.regular_files() else { return Ok(keep_ours) };
        let base = self.read(files.base)?;
        let ours = self.read(files.ours)?;
        let theirs = self.read(files.theirs)?;
        let is_binary = [&base, &ours, &theirs].iter().any(|contents| contents.contains(&0));
        if is_binary {
            return Ok(keep_ours);
        }
        let text = merge_lines(Sides { base: &base, ours: &ours, theirs: &theirs });
        Ok(Merge3Result {
            result: Some(self.entry_for(&text.result, files.merged_mode())?),
            conflicted: text.conflicted,
        })
    }

    /// Whether `ours` looks like an edit of `theirs` rather than of `base`, because it differs from `theirs` in fewer
    /// lines.
    pub fn builds_on_theirs(&self, sides: Sides<&Option<Entry>>) -> Result<bool> {
        let (Some(ours), Some(theirs)) = (sides.ours, sides.theirs) else { return Ok(false) };
        let ours = self.read(ours)?;
        let base = self.read_or_empty(sides.base)?;
        Ok(distance(&self.read(theirs)?, &ours) < distance(&base, &ours))
    }
}

/// A line, including its line ending if it has one.
type MergeLine<'a> = &'a [u8];

/// Lines of the base, and what takes their place.
#[derive(PartialEq)]
struct MergeHunk<'a> {
    replaced: Range<usize>,
    lines: Vec<MergeLine<'a>>,
}

impl MergeHunk<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        self.replaced.start < other.replaced.end && other.replaced.start < self.replaced.end
    }

    /// Whether `other` only inserts lines that this hunk also adds at the same position.
    fn includes(&self, other: &Self) -> bool {
        let place = other.replaced.start;
        let inserts_here = other.replaced.is_empty() && (self.replaced.start..=self.replaced.end).contains(&place);
        inserts_here
            && other.lines.iter().any(|line| has_words(line))
            && self.lines.windows(other.lines.len()).any(|lines| lines == other.lines)
    }

    /// Whether both hunks look like versions of the same addition, so that keeping both would duplicate it. A diff can
    /// shift an addition past identical lines, so the two need not be at exactly the same position.
    fn is_another_version_of(&self, other: &Self, base: &HashSet<MergeLine>) -> bool {
        let only_insert = self.replaced.is_empty() && other.replaced.is_empty();
        let max_shift = self.lines.len().min(other.lines.len());
        if !only_insert || self.replaced.start.abs_diff(other.replaced.start) >= max_shift {
            return false;
        }
        let own_lines: HashSet<_> = self.lines.iter().collect();
        other.lines.iter().any(|line| has_words(line) && !base.contains(line) && own_lines.contains(line))
    }
}

fn merge_lines(texts: Sides<&[u8]>) -> Merge3Result<Vec<u8>> {
    let base = lines(texts.base);
    let ours = hunks(&base, &lines(texts.ours));
    let mut theirs = hunks(&base, &lines(texts.theirs));
    theirs.retain(|hunk| !ours.iter().any(|other| other == hunk || other.includes(hunk)));
    let base_lines = base.iter().copied().collect();
    let conflicts =
        |hunk: &MergeHunk, other: &MergeHunk| hunk.overlaps(other) || hunk.is_another_version_of(other, &base_lines);
    let (conflicting, independent): (Vec<_>, Vec<_>) =
        theirs.into_iter().partition(|hunk| ours.iter().any(|other| conflicts(hunk, other)));

    let mut kept = ours;
    kept.extend(independent);
    kept.sort_by_key(|hunk| (hunk.replaced.start, hunk.replaced.end));
    Merge3Result { result: join(&apply(&base, kept)), conflicted: !conflicting.is_empty() }
}

/// How many lines have to be removed and added to get from one text to the other.
fn distance(from: &[u8], to: &[u8]) -> usize {
    hunks(&lines(from), &lines(to)).iter().map(|hunk| hunk.replaced.len() + hunk.lines.len()).sum()
}

/// Whether the line has letters or digits. Blank lines and lone brackets often match by chance.
fn has_words(line: MergeLine) -> bool {
    line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}

fn lines(text: &[u8]) -> Vec<MergeLine<'_>> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn hunks<'a>(old: &[MergeLine<'a>], new: &[MergeLine<'a>]) -> Vec<MergeHunk<'a>> {
    let deadline = Instant::now() + Duration::from_secs(1);
    let mut hunks = Vec::new();
    let mut next_line = 0;
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline)) {
        let replaced = next_line..next_line + step.old_range().len();
        next_line = replaced.end;
        if step.tag() != DiffTag::Equal {
            hunks.push(MergeHunk { replaced, lines: new[step.new_range()].to_vec() });
        }
    }
    hunks
}

/// Applies `hunks` to `base`. They must be in order, and must not overlap.
fn apply<'a>(base: &[MergeLine<'a>], hunks: Vec<MergeHunk<'a>>) -> Vec<MergeLine<'a>> {
    let mut lines = Vec::new();
    let mut next_line = 0;
    for hunk in hunks {
        lines.extend(&base[next_line..hunk.replaced.start]);
        lines.extend(hunk.lines);
        next_line = hunk.replaced.end;
    }
    lines.extend(&base[next_line..]);
    lines
}

fn join(lines: &[MergeLine]) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        // The last line of either side may have no line ending.
        if !text.is_empty() && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        text.extend_from_slice(line);
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TEXT: &str = "([abc]\n){0,12}[ab]?";

    fn merge(base: &str, ours: &str, theirs: &str) -> Merge3Result<Vec<u8>> {
        merge_lines(Sides { base: base.as_bytes(), ours: ours.as_bytes(), theirs: theirs.as_bytes() })
    }

    #[test]
    fn adjacent_edits_merge_and_ours_wins_a_conflict() {
        for (base, ours, theirs, result, conflicted) in [
            ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n", false),
            ("a\nb\n", "a\nb\nc\n", "a\nB", "a\nB\nc\n", false),
            ("a\nb\nc\n", "A\nb\nc\n", "x\nb\nC\n", "A\nb\nC\n", true),
            // One addition that both sides have is not repeated.
            ("a\n", "a\nf {\n}\nmore\n", "a\nf {\n}\n", "a\nf {\n}\nmore\n", false),
            ("a\n", "a\nf {\n1\n}\n", "a\nf {\n2\n}\n", "a\nf {\n1\n}\n", true),
            ("a\nb\n", "A\nnew\nb\n", "a\nnew\nb\n", "A\nnew\nb\n", false),
            ("a\n", "a\nf {\n}\n", "a\ng {\n}\n", "a\nf {\n}\ng {\n}\n", false),
        ] {
            assert_eq!(merge(base, ours, theirs), Merge3Result { result: result.into(), conflicted });
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn an_edit_by_one_side_is_kept_unchanged(base in TEXT, edited in TEXT, other in TEXT) {
            let whole = Merge3Result { result: edited.clone().into_bytes(), conflicted: false };
            prop_assert_eq!(&merge(&base, &edited, &base), &whole);
            prop_assert_eq!(&merge(&base, &base, &edited), &whole);
            prop_assert_eq!(&merge(&base, &edited, &edited), &whole);
            prop_assert!(merge(&base, &edited, &other).result.len() <= edited.len() + other.len() + 2);
        }
    }
}
