//! A three-way merge in which only edits of the very same lines collide. To git, neighbouring lines do too.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use similar::{Algorithm, DiffTag};

use super::{Checkout, Entry, Mode};

type Lines<'a> = [&'a [u8]];

impl Checkout {
    /// `ancestor` with the edits of both, less those of `loser` that collide. Also says whether any did.
    pub(super) fn weave(&self, [ancestor, winner, loser]: [&Option<Entry>; 3]) -> Result<(Option<Entry>, bool)> {
        if winner == loser || ancestor == loser || ancestor == winner {
            return Ok((if ancestor == winner { loser } else { winner }.clone(), false));
        }
        let (Some(ancestor), Some(first), Some(second)) = (ancestor, winner, loser) else {
            return Ok((winner.clone(), true));
        };
        let texts = [self.read(ancestor)?, self.read(first)?, self.read(second)?];
        let is_text = !texts.iter().any(|text| text.contains(&0));
        let Some(mode) = Mode::merged([ancestor, first, second]).filter(|_| is_text) else {
            return Ok((winner.clone(), true));
        };
        let (woven, collided) = weave(&texts[0], &texts[1], &texts[2]);
        Ok((Some(self.entry_for(&woven, mode)?), collided))
    }
}

fn weave(ancestor: &[u8], winner: &[u8], loser: &[u8]) -> (Vec<u8>, bool) {
    let [ancestor, winner, loser] =
        [ancestor, winner, loser].map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let mut edits = edits_to(&ancestor, &winner);
    let (colliding, apart): (Vec<_>, Vec<_>) = edits_to(&ancestor, &loser)
        .into_iter()
        .filter(|edit| !edits.contains(edit))
        .partition(|(lines, _)| edits.iter().any(|(others, _)| lines.start < others.end && others.start < lines.end));
    edits.extend(apart);
    edits.sort_by_key(|(lines, _)| (lines.start, lines.end));

    let (mut lines, mut done) = (Vec::new(), 0);
    for (replaced, new) in edits {
        lines.extend(ancestor[done..replaced.start].iter().chain(new));
        done = replaced.end;
    }
    lines.extend(&ancestor[done..]);
    let mut woven = Vec::new();
    for line in lines {
        // What was the last line may have no end.
        woven.extend(woven.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        woven.extend_from_slice(line);
    }
    (woven, !colliding.is_empty())
}

/// Lines of `old`, and what takes their place.
fn edits_to<'a>(old: &Lines, new: &'a Lines<'a>) -> Vec<(Range<usize>, &'a Lines<'a>)> {
    let deadline = Instant::now() + Duration::from_secs(1);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline));

    let (mut edits, mut at) = (Vec::new(), 0);
    for step in steps {
        let lines = at..at + step.old_range().len();
        at = lines.end;
        edits.extend((step.tag() != DiffTag::Equal).then(|| (lines, &new[step.new_range()])));
    }
    edits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn neighbours_merge_and_the_same_line_goes_to_the_winner() {
        for (ancestor, winner, loser, woven, collided) in [
            ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n", false),
            ("a\nb\n", "a\nb\nc\n", "a\nB", "a\nB\nc\n", false),
            ("a\nb\nc\n", "A\nb\nc\n", "x\nb\nC\n", "A\nb\nC\n", true),
        ] {
            assert_eq!(weave(ancestor.as_bytes(), winner.as_bytes(), loser.as_bytes()), (woven.into(), collided));
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn one_side_alone_comes_out_whole(texts in prop::array::uniform3("([abc]\n){0,12}[ab]?")) {
            let [ancestor, edited, other] = texts.each_ref().map(String::as_bytes);
            for (winner, loser) in [(edited, ancestor), (ancestor, edited), (edited, edited)] {
                prop_assert_eq!(weave(ancestor, winner, loser), (edited.to_vec(), false));
            }
            prop_assert!(weave(ancestor, edited, other).0.len() <= edited.len() + other.len() + 2);
        }
    }
}
