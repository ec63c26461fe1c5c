//! A local remote and a stand-in for `gh`, for tests of pull requests that need no installed tools.
//!
//! The stand-in is `gh.sh`. Like GitHub, it refuses a branch that has not been pushed or that already has a pull
//! request. It fails on any command that it does not know. For the real `gh`, see `Lab::with_github`.

use std::fs;
use std::path::PathBuf;

use super::lab::Lab;
use super::server::pull_url;

/// The repository acme/shop, as the stand-in for `gh` presents it.
pub struct FakeGitHub {
    folder: PathBuf,
}

/// A pull request that was opened through the stand-in.
#[derive(Debug, PartialEq)]
pub struct PullRequest {
    pub url: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    /// The branch to merge into.
    pub base: String,
    /// The branch that has the changes.
    pub head: String,
}

impl Lab {
    /// Renames the current branch to `main`, and pushes it to a new bare remote in `../origin.git`.
    pub fn add_origin(&self) {
        self.git("branch -M main");
        self.git("init -q --bare -b main ../origin.git");
        self.git(&format!("remote add origin {}/origin.git", self.root.display()));
        self.git("push -qu origin main");
    }

    /// Runs git in the remote, and returns what it printed.
    pub fn git_in_origin(&self, line: &str) -> String {
        self.git(&format!("-C ../origin.git {line}"))
    }

    /// Adds the remote as [`Self::add_origin`] does, and puts the stand-in for `gh` on PATH.
    pub fn with_fake_github(&mut self) -> FakeGitHub {
        self.add_origin();
        let folder = self.root.join("fake-github");
        fs::create_dir_all(folder.join("pulls")).unwrap();
        self.write_script("../fake-github/bin/gh", include_str!("gh.sh"));
        self.put_on_path(&folder.join("bin"));
        // This keeps a real gh out of reach even if a test later puts another folder on PATH.
        self.set("GH_PATH", folder.join("bin/gh"));
        FakeGitHub { folder }
    }
}

impl FakeGitHub {
    /// The pull requests that have been opened, oldest first.
    pub fn pull_requests(&self) -> Vec<PullRequest> {
        let count = fs::read_dir(self.folder.join("pulls")).unwrap().count();
        (1..=count).map(|number| self.read_pull_request(number)).collect()
    }

    /// Checks that exactly one pull request has been opened, and returns it.
    #[track_caller]
    pub fn only_pull_request(&self) -> PullRequest {
        let mut opened = self.pull_requests();
        assert_eq!(opened.len(), 1, "there should be one pull request: {opened:#?}");
        opened.remove(0)
    }

    /// Makes `gh pr create` fail until [`Self::accept_pull_requests`] is called.
    pub fn refuse_pull_requests(&self) {
        fs::write(self.folder.join("refuse"), "").unwrap();
    }

    /// Ends the effect of [`Self::refuse_pull_requests`].
    pub fn accept_pull_requests(&self) {
        fs::remove_file(self.folder.join("refuse")).unwrap();
    }

    fn read_pull_request(&self, number: usize) -> PullRequest {
        let read = |name: &str| fs::read_to_string(self.folder.join(format!("pulls/{number}/{name}"))).unwrap();
        PullRequest {
            url: pull_url(number),
            title: read("title"),
            body: read("body"),
            draft: read("draft").parse().unwrap(),
            base: read("base"),
            head: read("head"),
        }
    }
}
