//! Snapshots of a project's files, and access to the user's repository. This is the only code that runs git.
//!
//! Snapshots live in a private git directory, so they never affect the user's index, HEAD, stash, refs or hooks. The
//! store has no work tree of its own: each checkout adds its files through an [`Index`].

mod batch;
mod change;
pub mod clones;
mod commit;
mod diff;
mod formats;
mod git;
mod history;
mod hooks;
mod index;
mod merge3;
mod path;
mod private_repository;
mod rebase;
mod remote;
mod repository;
mod spelling;
mod store;
mod trees;
mod work_tree;

pub use change::{Change, Edit, Entry, Files, Mode};
pub use commit::{CommitMessage, CommitOutcome, Committer};
pub use git::{LOCATING_VARIABLES, is_installed as git_is_installed, version as git_version};
pub use hooks::Hooks;
pub use index::Index;
pub use merge3::Sides;
pub use path::{TreePath, native_path};
pub use rebase::{OnConflict, Rebased};
pub use remote::Remote;
pub use repository::Repository;
pub use spelling::{GitSpellings, are_equal_in_any_form, ignores_case, spelling_key};
pub use store::Snapshots;
pub use work_tree::{CommitContents, WorkTree, WorkTreeFiles};
