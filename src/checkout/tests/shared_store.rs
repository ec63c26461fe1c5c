//! One store serves several checkouts at once.

use std::thread;

use super::{Fixture, files_in};
use crate::checkout::Checkout;
use crate::model::snapshot::Snapshot;

/// A checkout of `fixture`'s folder that uses the store of `other`.
fn sharing_with(other: &Checkout, fixture: &Fixture) -> Checkout {
    Checkout::new(&fixture.root, None, other.snapshots().clone(), &fixture.home)
}

/// Edits `file` in each of several turns, and returns the last snapshot.
fn work(fixture: &Fixture, checkout: &mut Checkout, file: &str) -> Snapshot {
    let mut snapshot = checkout.first_snapshot(&[], None).unwrap();
    for turn in 1..=5 {
        fixture.sh(&format!("printf {turn} >> {file}"));
        snapshot = checkout.snapshot().unwrap();
    }
    snapshot
}

#[test]
fn each_checkout_has_its_own_files_and_exclusions() {
    let users_folder = Fixture::repository("echo b > .gitignore; echo secret > b");
    let copys_folder = Fixture::plain_folder();
    let mut users = users_folder.checkout();
    let mut copy = sharing_with(&users, &copys_folder);

    let mut from_copy = None;
    let from_user = thread::scope(|scope| {
        scope.spawn(|| from_copy = Some(work(&copys_folder, &mut copy, "b")));
        work(&users_folder, &mut users, "a")
    });
    let from_copy = from_copy.unwrap();
    assert_eq!(files_in(&users, &from_copy.tree), [("b".into(), "12345".into())].into());
    assert_eq!(Vec::from_iter(files_in(&copy, &from_user.tree).into_keys()), [".gitignore", "a"]);

    // After a crash, each checkout continues from its own records.
    users_folder.sh(": > .gitignore");
    let resumed = users_folder.checkout().snapshot().unwrap();
    assert!(!files_in(&users, &resumed.tree).contains_key("b"));
    assert_eq!(sharing_with(&users, &copys_folder).snapshot().unwrap(), from_copy);

    let stored = users_folder.sh("cd ../home; ls spared snapshots-1.git/visible.index snapshots-1.git/ignored.index");
    assert_eq!(stored.lines().count(), 3);
    assert_eq!(copys_folder.sh("ls ../home"), "spared");
}

#[test]
fn a_swap_in_one_checkout_does_not_block_the_other() {
    let users_folder = Fixture::repository("echo real > a");
    let copys_folder = Fixture::plain_folder();
    let mut users = users_folder.checkout();
    let mut copy = sharing_with(&users, &copys_folder);
    let full = users.first_snapshot(&[], None).unwrap();
    let empty = copy.first_snapshot(&[], None).unwrap();

    let changes = copy.snapshots().changes(&empty, &full).unwrap();
    let swap = copy.swap(&changes, async || {
        assert_eq!(copys_folder.sh("cat a"), "real");
        assert!(copy.needs_repair() && !users.needs_repair());
        assert_eq!(users.snapshot().unwrap(), full);
    });
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(swap).unwrap();
    assert_eq!(copys_folder.sh("ls"), "");
}
