//! The change since a commit, and the tree without it.

use anyhow::Result;

use super::{Fixture, files_in};
use crate::model::ids::CommitId;
use crate::model::snapshot::Snapshot;
use crate::snapshots::{Repository, TreePath};

const MAKE_SUBMODULE: &str = "git init -q ../lib; (cd ../lib; echo a > a; echo b > b; git add -A; git commit -qm a)
    git -c protocol.file.allow=always submodule --quiet add ../lib lib";

impl Fixture {
    fn snapshot_at_base(&self) -> Result<Snapshot> {
        let mut checkout = self.checkout();
        let now = checkout.first_snapshot(&[], None)?;
        let users_git = || self.sh("find .git -type f -exec cksum {} + | sort");
        let before = users_git();
        let base = checkout.snapshot_at(&CommitId::new(self.sh("git rev-parse base")), &now)?;
        assert_eq!(users_git(), before);
        assert_eq!(base.ignored, now.ignored);
        Ok(base)
    }

    fn snapshot_now(&self) -> Snapshot {
        self.checkout().first_snapshot(&[], None).unwrap()
    }

    /// Makes a change, and checks that the tree without it is the tree from before.
    fn assert_reverted(&self, change: &str) {
        let before = self.snapshot_now();
        self.sh(change);
        let base = self.snapshot_at_base().unwrap();
        assert_eq!(files_in(&self.checkout(), &base.tree), files_in(&self.checkout(), &before.tree), "{change}");
    }

    /// Runs a script that git considers to change nothing, and checks that nothing is reverted.
    fn assert_no_change(&self, script: &str) {
        self.sh(script);
        let (base, now) = (self.snapshot_at_base().unwrap(), self.snapshot_now());
        assert_eq!(files_in(&self.checkout(), &base.tree), files_in(&self.checkout(), &now.tree), "{script}");
    }

    fn merge_base(&self, revision: &str) -> Result<String> {
        Repository::containing(&self.root).unwrap().merge_base(revision).map(|commit| commit.to_string())
    }
}

#[test]
fn every_kind_of_change_is_reverted() {
    for change in [
        "echo new > a; echo c > c; git rm -q d/e; git add c; git commit -qam later",
        "echo new > a; git add a; echo newer > a; echo c > c; rm d/e",
        "git mv a c; chmod +x d/e; chmod -x run",
        "rm a link; ln -s run a; echo file > link",
        "rm -r a d; mkdir a; echo inner > a/b; echo file > d",
        "ln -sf run link; git rm -q --cached a; echo edited > 'é \"\n'",
    ] {
        let fixture = Fixture::repository(
            "echo a > a; mkdir d; echo e > d/e; echo run > run; chmod +x run; ln -s a link; echo odd > 'é \"\n'",
        );
        fixture.assert_reverted(change);
    }
}

#[test]
fn line_endings_and_filters_are_not_changes() {
    for conversion in [
        "git config core.autocrlf true",
        "echo '* text eol=crlf' > .gitattributes",
        "echo '[abc] filter=up' > .gitattributes
         git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'",
    ] {
        let fixture = Fixture::repository(&format!("{conversion}; echo a > a; echo b > b; echo c > c"));
        // `c` stays as it was written, which is not as a checkout would write it.
        fixture.assert_no_change("rm a b; git checkout -q a b; touch -t 200101010000 a b c");
        fixture.assert_reverted("echo edited > a; rm b");
    }
}

#[test]
fn a_mode_that_git_ignores_is_not_a_change() {
    let fixture = Fixture::repository("echo a > a; git config core.fileMode false");
    fixture.assert_no_change("chmod +x a; touch -t 200101010000 a");
}

#[test]
fn a_sparse_checkout_is_not_a_deletion() {
    let fixture = Fixture::repository("mkdir in out; echo a > in/a; echo b > out/b; echo c > out/c");
    fixture.assert_no_change("echo later > out/b; git commit -qam later; git sparse-checkout set in");
    fixture.assert_reverted("rm in/a");
}

#[test]
fn excluded_files_stay_out() {
    let fixture = Fixture::repository("echo key > .env");
    fixture.assert_no_change("git rm -q --cached .env; echo .env > .git/info/exclude; echo new key > .env");
}

#[test]
fn changes_in_a_submodule_are_reverted() {
    let fixture = Fixture::repository(MAKE_SUBMODULE);
    fixture.assert_reverted("cd lib; echo later > a; git commit -qam later; rm b; echo c > c");
}

#[test]
fn a_new_submodule_is_reverted_and_an_empty_one_is_not_a_change() {
    Fixture::repository("echo a > a").assert_reverted(MAKE_SUBMODULE);
    Fixture::repository(MAKE_SUBMODULE).assert_no_change("git submodule --quiet deinit lib");
}

#[test]
fn a_submodule_that_cannot_be_read_is_named() {
    for (change, wanted) in [
        ("rm -rf lib; git init -q lib", "the submodule lib/ does not have the commit"),
        ("git rm -q lib", "the submodule lib/ has been removed"),
    ] {
        let fixture = Fixture::repository(MAKE_SUBMODULE);
        fixture.sh(change);
        let error = fixture.snapshot_at_base().unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn an_untracked_nested_repository_is_left_as_it_is() {
    let fixture = Fixture::repository("echo a > a");
    fixture.assert_no_change("git init -q tool; cd tool; echo a > a; git add a; git commit -qm a; echo b > a");
}

#[test]
fn a_file_at_a_commit_is_as_a_checkout_would_write_it() {
    let fixture = Fixture::repository("echo '*.bat eol=crlf' > .gitattributes; mkdir d; echo old > d/a.bat");
    fixture.sh("echo new > d/a.bat; echo new > b; git add -A; git commit -qm later");
    let repository = Repository::containing(&fixture.root).unwrap();
    let read = |path: &str| {
        repository.file_at(&CommitId::new(fixture.sh("git rev-parse base")), &TreePath::new(path.as_ref())).unwrap()
    };
    assert_eq!(read("d/a.bat").unwrap(), b"old\r\n");
    for no_file in ["b", "d", "d/*"] {
        assert_eq!(read(no_file), None);
    }
}

#[test]
fn the_merge_base_is_where_the_branches_diverged() {
    let fixture = Fixture::repository("echo a > a");
    fixture.sh("git commit -qm main --allow-empty; git checkout -qb topic base; git commit -qm topic --allow-empty");
    assert_eq!(fixture.merge_base("main").unwrap(), fixture.sh("git rev-parse base"));
    assert_eq!(fixture.merge_base("HEAD").unwrap(), fixture.sh("git rev-parse HEAD"));
}

#[test]
fn a_missing_merge_base_is_explained() {
    let fixture = Fixture::repository("echo a > a");
    let assert_error = |revision: &str, wanted: &str| {
        let error = fixture.merge_base(revision).map(|commit| commit.to_string()).unwrap_err().to_string();
        assert!(error.contains(revision) && error.contains(wanted), "{error}");
    };
    for revision in ["mian", "--all", "-h", "^main", "base..main", "HEAD:a", ""] {
        assert_error(revision, "unknown revision");
    }
    fixture.sh("git checkout -q --orphan other");
    assert_error("main", "no commit yet");
    fixture.sh("git commit -qm other");
    assert_error("main", "no history in common;");
    fixture.sh("git rev-parse HEAD > .git/shallow");
    assert_error("main", "git fetch --unshallow");
}
