//! A later snapshot detects every change, whichever shortcut it uses to avoid starting git.

use std::{fs, thread};

use super::{Fixture, files_in};
use crate::checkout::Checkout;
use crate::checkout::indexed::MAX_SMALL_PROJECT_FILES;
use crate::checkout::stamps::SETTLING_TIME;
use crate::model::ids::TreeId;
use crate::model::snapshot::{FileChange, Snapshot};

const FILES: &str = "mkdir -p d/e f; for file in a b c d.txt d/e/g f/g =h 'é \"\n'; do echo 1 > \"$file\"; done
    echo 2 > f/g; ln -s a link; touch -t 200101010000 a b c d/e/g f/g";

const TURNS: [&str; 14] = [
    ":",
    "echo 2 > a; touch -t 200101010000 a",
    "echo 3 > a; touch -t 200101010000 a",
    "echo 3 > new; touch -t 200101010000 new; mv new b",
    "echo 4 | tee =h d.txt 'é \"\n'",
    "mv f old; mv d/e f; mv old d/e",
    "echo 5 > d/e/g",
    "chmod +x c",
    "echo 6 > c",
    "ln -sf b link",
    "echo 7 > b; mkdir -p i/j; echo 7 > i/j/k",
    "echo 8 > i/j/k; rm a",
    "mv d ../elsewhere; ln -s ../elsewhere d",
    "rm b; mkdir b; echo 9 > b/l",
];

impl Fixture {
    /// A snapshot taken with a new store, which has no cached state.
    fn snapshot_from_scratch(&self) -> Snapshot {
        let home = tempfile::tempdir().unwrap();
        let fixture = Self { root: self.root.clone(), home: home.path().into(), _folder: home };
        fixture.checkout().first_snapshot(&[], None).unwrap()
    }

    fn index_of_store(&self) -> Vec<u8> {
        fs::read(self.home.join("snapshots-1.git/visible.index")).unwrap()
    }

    fn assert_each_is_seen(&self, checkout: &mut Checkout, turns: &[&str]) {
        for turn in turns {
            self.sh(turn);
            assert_eq!(checkout.snapshot().unwrap(), self.snapshot_from_scratch(), "{turn}");
        }
    }

    fn started_checkout(&self) -> Checkout {
        let mut checkout = self.checkout();
        checkout.first_snapshot(&[], None).unwrap();
        checkout
    }
}

#[test]
fn changes_to_files_that_have_settled_are_seen() {
    let fixture = Fixture::repository(FILES);
    thread::sleep(SETTLING_TIME.mul_f32(1.1));
    fixture.assert_each_is_seen(&mut fixture.started_checkout(), &TURNS);
}

#[test]
fn changes_in_quick_succession_are_seen() {
    let fixture = Fixture::repository("echo 0 > a");
    let mut checkout = fixture.started_checkout();
    for digit in 1..=9 {
        fs::write(fixture.root.join("a"), format!("{digit}\n")).unwrap();
        let snapshot = checkout.snapshot().unwrap();
        assert_eq!(files_in(&checkout, &snapshot.tree)["a"], format!("{digit}\n"));
    }
}

#[test]
fn bytecode_is_removed_only_when_its_source_changes() {
    let fixture = Fixture::repository("mkdir __pycache__; touch a.py b.py __pycache__/a.1.pyc __pycache__/b.1.pyc");
    let mut checkout = fixture.started_checkout();
    fixture.sh("echo pass > a.py");
    checkout.snapshot().unwrap();
    assert_eq!(fixture.sh("ls __pycache__"), "b.1.pyc");
}

#[test]
fn changes_are_seen_as_a_project_grows_large_and_small_again() {
    let fixture = Fixture::repository(FILES);
    let grow = format!("mkdir many; cd many; seq {MAX_SMALL_PROJECT_FILES} | xargs touch");
    let turns = ["echo 22 > a", &grow, "echo 333 > b", "rm -r many", "echo 4444 > a", "echo 1 > b"];
    fixture.assert_each_is_seen(&mut fixture.started_checkout(), &turns);
}

#[test]
fn an_edit_needs_no_index_and_is_still_seen_after_a_crash() {
    let fixture = Fixture::repository("echo 1 > a; echo b > .gitignore; mkdir b; echo 1 > b/c");
    let mut checkout = fixture.started_checkout();
    let index = fixture.index_of_store();
    // With this index, the user's git can list nothing.
    fixture.sh("echo 2 > a; echo 2 > b/d; mv .git/index ..; echo broken > .git/index");
    let edited = checkout.snapshot().unwrap();
    assert_eq!(files_in(&checkout, &edited.tree)["a"], "2\n");
    assert_eq!(fixture.index_of_store(), index);

    fixture.sh("mv ../index .git");
    assert_eq!(fixture.checkout().snapshot().unwrap(), edited);
}

#[test]
fn a_new_ignored_file_is_seen_once_it_is_no_longer_ignored() {
    for change in ["git add -f new.log", ": > .gitignore"] {
        let fixture = Fixture::repository("echo '*.log' > .gitignore");
        fixture.assert_each_is_seen(&mut fixture.started_checkout(), &["echo 1 > new.log", ":", change]);
    }
}

#[test]
fn lines_are_counted_for_any_name_and_a_lost_tree_is_an_error() {
    let fixture = Fixture::repository(FILES);
    let mut checkout = fixture.checkout();
    let base = checkout.first_snapshot(&[], None).unwrap();
    fixture.sh("echo 2 >> =h; printf '\\0' > a");
    let head = checkout.snapshot().unwrap();
    let snapshots = checkout.snapshots();

    let lost = Snapshot { tree: TreeId::new("1".repeat(40)), ..head.clone() };
    assert!(snapshots.stat(&base, &lost).is_err());
    assert!(snapshots.changes(&base, &lost).is_err());
    let wanted =
        [FileChange { path: "=h".into(), added: 1, removed: 0 }, FileChange { path: "a".into(), added: 0, removed: 0 }];
    assert_eq!(snapshots.stat(&base, &head).unwrap(), wanted);
    assert_eq!(snapshots.changes(&base, &head).unwrap().len(), 2);
}
