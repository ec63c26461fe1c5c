//! Learns a run's secrets from its `.env` files and its commands, and remembers them for its later commands.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use ignore::{DirEntry, WalkBuilder};
use memchr::memmem;

use super::project::Project;
use crate::checkout::CACHES;
use crate::model::header::{Header, Task};
use crate::model::ids::RunId;
use crate::model::secrets::{MIN_SECRET_BYTES, NamedValue, dotenv_entries, secrets_in_command};
use crate::model::snapshot::Snapshot;
use crate::process::{known_secrets, learn_secrets};
use crate::snapshots::{Snapshots, TreePath};
use crate::store::files;
use crate::store::run_secrets::{RunSecrets, SecretInFile};

/// How many levels of folders are searched for `.env` files, which reaches `apps/shop/server/.env`.
const MAX_DOTENV_DEPTH: usize = 4;

/// The entries of the project's `.env` files, apart from the files that git tracks.
pub fn dotenv_values(project: &Project) -> Vec<NamedValue> {
    let may_have_settings = |name: &OsStr| name != ".git" && !CACHES.iter().any(|cache| name == *cache);
    let mut walk = WalkBuilder::new(&project.root);
    walk.standard_filters(false).max_depth(Some(MAX_DOTENV_DEPTH));
    walk.filter_entry(move |entry| may_have_settings(entry.file_name()));
    let in_tree = |entry: DirEntry| Some(TreePath::new(entry.path().strip_prefix(&project.root).ok()?));
    let mut paths: Vec<_> = walk.build().flatten().filter_map(in_tree).filter(TreePath::is_dotenv).collect();
    paths.retain(|path| path.under(&project.root).is_file());
    if let Some(repository) = project.repository() {
        paths.retain(|path| !repository.work_tree().tracks(path));
    }
    let contents = paths.iter().filter_map(|path| files::read_text(&path.under(&project.root)).ok());
    contents.flat_map(|contents| dotenv_entries(&contents)).collect()
}

pub fn learn_from_dotenv_files(project: &Project) {
    // A stand-in such as `password` is all over the project's own code, and masking it would garble everything.
    let is_committed = |secret: &NamedValue| {
        let Some(repository) = project.repository() else { return false };
        repository.head().is_some_and(|head| repository.work_tree().commit_contains(&head, &secret.value))
    };
    let mut secrets: Vec<_> = dotenv_values(project).iter().filter_map(NamedValue::secret_of_dotenv_entry).collect();
    secrets.retain(|secret| {
        secret.value.len() >= MIN_SECRET_BYTES && (secret.looks_like_a_key() || !is_committed(secret))
    });
    learn_secrets(secrets);
}

/// Learns the secrets in the run's commands, and remembers every known secret that its journal holds unmasked.
pub fn learn_from_header(header: &Header, run_dir: &Path) -> Result<()> {
    let settings = &header.settings;
    let mut commands = header.suites();
    commands.extend(settings.check.iter().map(ToString::to_string));
    commands.extend(settings.setup_commands().chain(&settings.notify).cloned());
    commands.extend(settings.agent_command.clone());
    if let Task::Verify(verify) = &header.task {
        commands.extend(verify.reproduction.clone());
    }
    learn_secrets(commands.iter().flat_map(|line| secrets_in_command(line)));

    let stored = RunSecrets::load(run_dir).in_journal;
    let mut in_journal = known_secrets();
    in_journal.retain(|secret| {
        let is_in_journal =
            header.bug().contains(&secret.value) || commands.iter().any(|line| line.contains(&secret.value));
        is_in_journal && !stored.contains(secret)
    });
    RunSecrets { in_journal, in_files: Vec::new() }.add_to(run_dir)
}

/// Remembers where known secrets are in the files that have changed between two snapshots of a run.
pub fn remember_in_files(snapshots: &Snapshots, earlier: &Snapshot, now: &Snapshot, run_dir: &Path) -> Result<()> {
    let secrets = known_secrets();
    if secrets.is_empty() {
        return Ok(());
    }
    let changes = snapshots.changes(earlier, now)?;
    let written: Vec<_> = changes.iter().filter_map(|change| Some(((), change.to.as_ref()?))).collect();
    let mut in_files = Vec::new();
    snapshots.read_each(&written, |(), entry, contents| {
        for NamedValue { name, value } in &secrets {
            if let Some(start) = memmem::find(contents, value.as_bytes()) {
                let bytes = start..start + value.len();
                in_files.push(SecretInFile { name: name.clone(), contents: entry.contents_id().into(), bytes });
            }
        }
        Ok(())
    })?;
    RunSecrets { in_journal: Vec::new(), in_files }.add_to(run_dir)
}

/// Learns the secrets that a run or its attempts knew to be in their files.
pub fn recall_from_files(project: &Project, id: &RunId) {
    let records_dir = &project.records_dir;
    let checkout = project.checkout();
    for id in records_dir.attempts_of(id).iter().chain([id]) {
        for SecretInFile { name, contents, bytes } in RunSecrets::load(&records_dir.run_dir(id)).in_files {
            // `clean` frees the versions that the run has replaced since.
            let Ok(contents) = checkout.snapshots().read_object(&contents) else { continue };
            learn_secrets(contents.get(bytes).map(|value| NamedValue::new(&name, &String::from_utf8_lossy(value))));
        }
    }
}
