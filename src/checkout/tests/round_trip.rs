//! Any sequence of changes, followed by undo or inside a swap, leaves the tree as it was.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::select;

use super::Fixture;
use crate::checkout::{AfterSwap, Overlap};
use crate::model::event::Event;
use crate::model::ids::RunId;
use crate::snapshots::Change;

/// Few enough that changes collide: files become folders, links and ignored files, and back. Some differ only in case.
const PATHS: &[&str] = &["a", "a/b", "a/b/c", "A/B", "d.txt", "d.txt/e", "sp ace/-f", "new\nline", "é\"*", ".env"];
const CONTENTS: &[&[u8]] = &[b"", b"one\n", b"two\n", b"crlf\r\n$Id$\r\n", b"\0\xff", b"no end"];
const PERMISSIONS: &[u32] = &[0o600, 0o640, 0o664, 0o700, 0o755];

#[derive(Clone, Debug)]
enum RandomEdit {
    Write { path: &'static str, bytes: &'static [u8] },
    Remove(&'static str),
    Link { path: &'static str, target: &'static str },
    SetPermissions { path: &'static str, bits: u32 },
    Rename { from: &'static str, to: &'static str },
    RenameToUpperCase(&'static str),
}

fn edits(max: usize) -> impl Strategy<Value = Vec<RandomEdit>> {
    let edit = prop_oneof![
        4 => (select(PATHS), select(CONTENTS)).prop_map(|(path, bytes)| RandomEdit::Write { path, bytes }),
        1 => select(PATHS).prop_map(RandomEdit::Remove),
        1 => (select(PATHS), select(PATHS)).prop_map(|(path, target)| RandomEdit::Link { path, target }),
        2 => (select(PATHS), select(PERMISSIONS)).prop_map(|(path, bits)| RandomEdit::SetPermissions { path, bits }),
        1 => (select(PATHS), select(PATHS)).prop_map(|(from, to)| RandomEdit::Rename { from, to }),
        1 => select(&["a", "a/b", "d.txt", "é\"*"][..]).prop_map(RandomEdit::RenameToUpperCase),
    ];
    prop::collection::vec(edit, 0..max)
}

/// Applies the edits. An impossible one, such as renaming a missing file, is skipped.
fn apply(root: &Path, edits: &[RandomEdit]) {
    for edit in edits {
        match *edit {
            RandomEdit::Write { path, bytes } => _ = fs::write(make_room(root, path), bytes),
            RandomEdit::Remove(path) => _ = make_room(root, path),
            RandomEdit::Link { path, target } => _ = symlink(target, make_room(root, path)),
            RandomEdit::SetPermissions { path, .. } if root.join(path).is_dir() => {}
            RandomEdit::SetPermissions { path, bits } => {
                _ = fs::set_permissions(root.join(path), fs::Permissions::from_mode(bits))
            }
            // Snapshots do not cover ignored folders, so only a file may take the ignored name.
            RandomEdit::Rename { from, to: ".env" } if root.join(from).is_dir() => {}
            RandomEdit::Rename { from, to } => _ = fs::rename(root.join(from), make_room(root, to)),
            RandomEdit::RenameToUpperCase(path) => _ = fs::rename(root.join(path), root.join(path.to_uppercase())),
        }
    }
}

/// Removes anything at this path or in the way of its parent folders, and creates those folders.
fn make_room(root: &Path, name: &str) -> PathBuf {
    let path = root.join(name);
    let folders: Vec<_> = path.ancestors().skip(1).take_while(|folder| *folder != root).collect();
    for folder in folders.iter().rev() {
        let _ = fs::remove_file(folder);
    }
    if fs::remove_file(&path).is_err() {
        let _ = fs::remove_dir_all(&path);
    }
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

#[derive(Clone, Debug, PartialEq)]
enum OnDisk {
    File { bytes: Vec<u8>, permissions: u32 },
    Link { target: PathBuf },
}

fn tree(folder: &Path) -> BTreeMap<PathBuf, OnDisk> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().flatten().filter(|entry| entry.file_name() != ".git") {
        let path = entry.path();
        let metadata = entry.metadata().unwrap();
        if metadata.is_dir() {
            files.extend(tree(&path));
        } else if metadata.is_symlink() {
            files.insert(path.clone(), OnDisk::Link { target: fs::read_link(path).unwrap() });
        } else {
            let permissions = metadata.permissions().mode();
            files.insert(path.clone(), OnDisk::File { bytes: fs::read(path).unwrap(), permissions });
        }
    }
    files
}

/// Keeps only the executable bit, because a swap does not apply changes to other permissions.
fn as_git_sees_it(tree: &BTreeMap<PathBuf, OnDisk>) -> BTreeMap<PathBuf, OnDisk> {
    let mut tree = tree.clone();
    for file in tree.values_mut() {
        if let OnDisk::File { permissions, .. } = file {
            *permissions &= 0o100;
        }
    }
    tree
}

#[derive(Debug, PartialEq)]
struct UsersGit {
    index: Option<Vec<u8>>,
    refs_head_and_stash: String,
}

fn users_git(fixture: &Fixture) -> UsersGit {
    UsersGit {
        index: fs::read(fixture.root.join(".git/index")).ok(),
        refs_head_and_stash: fixture.sh("set +e; git for-each-ref; git rev-parse HEAD; git stash list; true"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::model::seeded() })]

    #[test]
    fn undo_and_the_swap_restore_the_tree_byte_for_byte(
        history in [edits(8), edits(3), edits(3), edits(4)],
        turns in prop::collection::vec(edits(6), 1..4),
        in_repository: bool,
    ) {
        let fixture = Fixture::plain_folder();
        let root = &fixture.root;
        fs::write(root.join(".gitignore"), ".env\n").unwrap();
        fs::write(root.join(".gitattributes"), "* text=auto eol=crlf ident\n").unwrap();
        // Committed, stashed, staged and unstaged work.
        for (edits, script) in history.iter().zip(["git init; git add -A; git commit -m a", "git stash", "git add -A", ":"]) {
            apply(root, edits);
            if in_repository {
                fixture.sh(&format!("set +e; {script}; true"));
            }
        }
        let before = tree(root);
        let git_before = users_git(&fixture);

        let mut checkout = fixture.checkout();
        let base = checkout.first_snapshot(&[], None).unwrap();
        let mut head = base.clone();
        for edits in &turns {
            apply(root, edits);
            head = checkout.snapshot().unwrap();
        }
        let after = tree(root);
        let changes = checkout.snapshots().changes(&base, &head).unwrap();

        let back: Vec<_> = changes.iter().map(Change::reversed).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let AfterSwap { outcome: swapped, saved, .. } = runtime.block_on(checkout.swap(&back, async || tree(root))).unwrap();
        prop_assert_eq!(as_git_sees_it(&swapped), as_git_sees_it(&before));
        prop_assert_eq!(saved.len(), 0);
        prop_assert_eq!(tree(root), after);

        let plan = checkout.plan(checkout.transition(&head, &base).unwrap(), Overlap::LeaveTheFile).unwrap();
        prop_assert_eq!(&plan.overlapped, &[]);
        checkout.write_plan(plan, &RunId::new("run"), Event::Undone).unwrap();
        prop_assert_eq!(tree(root), before);
        prop_assert_eq!(users_git(&fixture), git_before);
    }
}
