//! Any sequence of changes, followed by undo or inside a swap, leaves the tree as it was.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;

use crate::checkout::git::Git;
use crate::checkout::{Change, Checkout, Repository, Undo};

/// Few enough that changes collide: files become folders, links and ignored files, and back.
const PATHS: [&str; 9] = ["a", "a/b", "a/b/c", "d.txt", "d.txt/e", "sp ace/-f", "new\nline", "é\"*", ".env"];
const CONTENTS: [&[u8]; 6] = [b"", b"one\n", b"two\n", b"crlf\r\n$Id$\r\n", b"\0\xff", b"no end"];

#[derive(Clone, Debug)]
enum Edit {
    Write(&'static str, &'static [u8]),
    Remove(&'static str),
    Link(&'static str, &'static str),
    MakeExecutable(&'static str),
    Rename(&'static str, &'static str),
}

fn edits(most: usize) -> impl Strategy<Value = Vec<Edit>> {
    let (path, contents) = (|| prop::sample::select(&PATHS[..]), prop::sample::select(&CONTENTS[..]));
    let edit = prop_oneof![
        4 => (path(), contents).prop_map(|(path, bytes)| Edit::Write(path, bytes)),
        1 => path().prop_map(Edit::Remove),
        1 => (path(), path()).prop_map(|(path, target)| Edit::Link(path, target)),
        1 => path().prop_map(Edit::MakeExecutable),
        1 => (path(), path()).prop_map(|(from, to)| Edit::Rename(from, to)),
    ];
    prop::collection::vec(edit, 0..most)
}

fn apply(root: &Path, edits: &[Edit]) {
    let clear = |name: &str| {
        let path = root.join(name);
        let above: Vec<_> = path.ancestors().skip(1).take_while(|it| *it != root).collect();
        above.iter().rev().for_each(|folder| drop(fs::remove_file(folder)));
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    for edit in edits {
        let _ = match *edit {
            Edit::Write(path, bytes) => fs::write(clear(path), bytes),
            Edit::Remove(path) => fs::metadata(clear(path)).map(drop),
            Edit::Link(path, target) => symlink(target, clear(path)),
            Edit::MakeExecutable(path) => fs::set_permissions(root.join(path), fs::Permissions::from_mode(0o755)),
            // An ignored folder is not covered, so only a file may take the ignored name.
            Edit::Rename(from, ".env") if root.join(from).is_dir() => Ok(()),
            Edit::Rename(from, to) => fs::rename(root.join(from), clear(to)),
        };
    }
}

/// Each file's bytes and executable bit, and each link's target.
fn tree(folder: &Path) -> BTreeMap<PathBuf, (Vec<u8>, Option<bool>)> {
    let entries = fs::read_dir(folder).unwrap().flatten().filter(|entry| entry.file_name() != ".git");
    let read = |entry: fs::DirEntry| match (entry.path(), entry.metadata().unwrap()) {
        (path, found) if found.is_dir() => tree(&path),
        (path, found) if found.is_symlink() => {
            [(path.clone(), (fs::read_link(path).unwrap().into_os_string().into_encoded_bytes(), None))].into()
        }
        (path, found) => {
            [(path.clone(), (fs::read(path).unwrap(), Some(found.permissions().mode() & 0o100 != 0)))].into()
        }
    };
    entries.flat_map(read).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::model::seeded() })]

    #[test]
    fn undo_and_the_swap_restore_the_tree_byte_for_byte(
        history in [edits(8), edits(3), edits(3), edits(4)],
        turns in prop::collection::vec(edits(6), 1..4),
        in_repository: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let [root, home] = ["project", "home"].map(|name| folder.path().canonicalize().unwrap().join(name));
        [&root, &home].iter().for_each(|it| fs::create_dir(it).unwrap());
        fs::write(root.join(".gitignore"), ".env\n").unwrap();
        fs::write(root.join(".gitattributes"), "* text=auto eol=crlf ident\n").unwrap();
        let git = |line: &str| {
            let as_user = ["-C", root.to_str().unwrap(), "-c", "user.name=Test", "-c", "user.email=test@example.com"];
            Git::isolated().run(as_user.into_iter().chain(line.split(' ')), &[]).unwrap_or_default()
        };
        // Committed, stashed, staged and unstaged work.
        for (edits, commands) in history.iter().zip([&["init", "add -A", "commit -m a"][..], &["stash"], &["add -A"], &[]]) {
            apply(&root, edits);
            commands.iter().filter(|_| in_repository).for_each(|command| drop(git(command)));
        }
        let users_git = || (fs::read(root.join(".git/index")).ok(), git("for-each-ref"), git("rev-parse HEAD"), git("stash list"));
        let (before, git_before) = (tree(&root), users_git());

        let mut checkout = Checkout::new(&root, Repository::containing(&root), &home);
        let base = checkout.first_snapshot(&[], None).unwrap();
        let heads = turns.iter().map(|edits| (apply(&root, edits), checkout.snapshot().unwrap()).1);
        let (head, after) = (heads.collect::<Vec<_>>().pop().unwrap(), tree(&root));
        let changes = checkout.changes(&base, &head).unwrap();

        let back: Vec<_> = changes.iter().map(Change::reversed).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (swapped, written) = runtime.block_on(checkout.swap(&back, async || tree(&root))).unwrap();
        prop_assert_eq!((&swapped, written.kept.len()), (&before, 0));
        prop_assert_eq!(tree(&root), after);

        let undone = matches!(checkout.undo(&changes, false, &home.join("kept")).unwrap(), Undo::Done { .. });
        prop_assert_eq!((undone, tree(&root), users_git()), (true, before, git_before));
    }
}
