//! A private copy of a checkout: its files, ignored ones too, and its repositories.
//!
//! `plan.rs` lists what is to be copied, and `transfer.rs` copies it. The other files are about what ties a project to
//! its own path, and would make the tests in a copy run the original's code.

mod cargo;
mod installs;
mod links;
mod plan;
mod python;
mod set_aside;
mod transfer;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result};

use self::plan::{Plan, Route, Source};
use super::Checkout;
use crate::model::ids::CommitId;
use crate::model::isolation::{CopyForm, CopyPlace};
use crate::model::place::Place;
use crate::process::{Layer, Mount, PathMapping, Redirects, Stop};
use crate::snapshots::{LOCATING_VARIABLES, TreePath};

/// What is wanted of a copy.
pub struct CopyRequest<'a> {
    /// An empty folder, which gets the copy and all that goes with it.
    pub site: &'a Path,
    pub form: CopyForm,
    /// The folder of the original in which commands would run.
    pub dir: &'a Path,
    /// The words of those commands, some of which may name a virtual environment.
    pub command_words: &'a [String],
    pub stop: &'a Stop,
}

pub struct PrivateCopy {
    pub place: CopyPlace,
    pub path_mapping: PathMapping,
    /// Folders of the copy that hold only what has been written to them. Commands see the original's files there too.
    pub overlaid: Vec<PathBuf>,
    /// Links that git does not ignore, and that led into the original.
    pub retargeted: HashSet<TreePath>,
    /// Files and folders of the original that the copy lacks.
    pub unreadable: Vec<PathBuf>,
    installs: Vec<Route>,
    /// When the last file was copied.
    finished: SystemTime,
    site: PathBuf,
}

impl Checkout {
    /// Only reads the checkout.
    pub fn make_copy(&self, request: &CopyRequest) -> Result<PrivateCopy> {
        let root = links::root_of_copy(&self.root, request.site);
        // A folder that is no repository is listed through the store.
        self.snapshots.create()?;
        let listing = self.list()?;
        let ignored = listing.ignored.iter().map(|path| path.under(&self.root).components().collect()).collect();
        let source = Source { checkout: self, ignored, may_overlay: request.form == CopyForm::Mount };
        let mut plan = Plan::of(&source, &root)?;

        let mut redirects = Redirects::default();
        let mut path_mapping = match request.form {
            CopyForm::Mount => self.mount(&plan, &root, request.site)?,
            CopyForm::Plain => self.redirect(&mut plan, &mut redirects, &root, request)?,
        };
        for name in LOCATING_VARIABLES {
            path_mapping.remove_variable(name);
        }
        cargo::keep_builds_apart(&mut path_mapping, request.dir, &self.root, &root);
        if request.form == CopyForm::Mount {
            cargo::compile_without_server(&mut path_mapping, request.dir);
        }

        let mut copy = PrivateCopy {
            place: CopyPlace { form: request.form, path: root },
            path_mapping,
            overlaid: plan.overlays.iter().map(|overlay| overlay.to.clone()).collect(),
            retargeted: HashSet::new(),
            unreadable: transfer::copy_files(&plan, &redirects, request.site, request.stop)?,
            installs: plan.installs.clone(),
            finished: SystemTime::now(),
            site: request.site.into(),
        };
        copy.make_links(&plan, &redirects)?;
        for (number, repository) in plan.repositories.iter().enumerate() {
            let objects = match request.form {
                CopyForm::Mount => history_of(request.site, number),
                CopyForm::Plain => repository.original.objects(),
            };
            repository.copy.finish_copy(&repository.original, &objects).context("cannot copy the repository")?;
        }
        Ok(copy)
    }

    /// The checkout that a copy of this one at `root` is. Only runs change it, so all that happens there is their doing.
    pub fn copied_to(&self, root: &Path, records: &Path) -> Self {
        let repository = self.repository.as_ref().map(|repository| repository.copied_to(root));
        let mut copy = Self::new(root, repository, self.snapshots.clone(), records)
            .keeping_backups_in(self.backups.clone())
            .ignoring_logs(self.logs.clone());
        if let Ok(below) = self.logs.folder.strip_prefix(&self.root) {
            copy.logs.folder = root.join(below);
        }
        Self { place: Place::PrivateCopy, ..copy }
    }

    /// Puts a copy's repository on this commit and branch, if it is elsewhere.
    pub fn return_to(&self, commit: &CommitId, branch: Option<&str>) -> Result<()> {
        match &self.repository {
            Some(repository)
                if self.place == Place::PrivateCopy
                    && (repository.head().as_deref(), repository.branch().as_deref()) != (Some(commit), branch) =>
            {
                repository.move_head(commit, branch)
            }
            _ => Ok(()),
        }
    }

    /// Lets a copy's git know that its files, though they are new on the disk, have not been edited.
    pub fn refresh_git(&self) {
        if let Some(repository) = &self.repository
            && self.place == Place::PrivateCopy
        {
            repository.refresh_index();
        }
    }

    /// It comes before the files are copied, so that little is lost where mounting is not allowed.
    fn mount(&self, plan: &Plan, root: &Path, site: &Path) -> Result<PathMapping> {
        fs::create_dir_all(root)?;
        let mut layers = vec![Layer::Folder { source: root.into(), at: self.root.clone() }];
        for (number, overlay) in plan.overlays.iter().enumerate() {
            let spare = site.join("overlays").join(number.to_string());
            fs::create_dir_all(&spare)?;
            // With the changes in the copy's own folder, daveloop finds reports and builds where it would look anyway.
            fs::create_dir_all(&overlay.to)?;
            let original = &overlay.from;
            layers.push(Layer::CopyOnWrite {
                source: original.clone(),
                at: original.clone(),
                changes: overlay.to.clone(),
                spare,
            });
        }

        // The copy covers the original's history, so that needs a path which works both in the mount and outside it.
        let histories = site.join("history");
        fs::create_dir(&histories)?;
        layers.push(Layer::EmptyFolder { at: histories });
        for (number, repository) in plan.repositories.iter().enumerate() {
            let objects = repository.original.objects();
            links::link(&objects, &history_of(site, number), &objects)?;
            layers.push(Layer::ReadOnlyFolder { source: objects, at: history_of(site, number) });
        }
        Ok(PathMapping::through_mount(Mount::new(&layers)?, root, &self.root))
    }

    /// Adds to the plan the environments that belong to the project and lie outside it.
    fn redirect(
        &self,
        plan: &mut Plan,
        redirects: &mut Redirects,
        root: &Path,
        request: &CopyRequest,
    ) -> Result<PathMapping> {
        redirects.add(&self.root, root);
        if let Some(alias) = self.root_as_the_shell_has_it() {
            redirects.add(&alias, root);
        }
        let environments = python::outside_environments(request, &self.root, redirects);
        let mut chosen_by_a_tool = None;
        for (number, environment) in environments.iter().enumerate() {
            let copy = request.site.join(format!("env-{number}"));
            plan.add_environment(&environment.folder, &copy)?;
            for name in &environment.names {
                redirects.add(name, &copy);
            }
            if environment.is_found_by_path {
                chosen_by_a_tool = Some(copy);
            }
        }
        links::link_surroundings(&self.root, root, redirects)?;
        let mut path_mapping = PathMapping::through_redirects(redirects.clone());
        if let Some(copy) = chosen_by_a_tool {
            path_mapping.set_variable("VIRTUAL_ENV", copy);
        }
        Ok(path_mapping)
    }

    /// A user who has come through a link has that path in their variables and installs.
    fn root_as_the_shell_has_it(&self) -> Option<PathBuf> {
        let here = PathBuf::from(env::var_os("PWD")?);
        let is_the_root = |folder: &&Path| folder.canonicalize().is_ok_and(|real| real == self.root);
        let alias = here.ancestors().find(is_the_root)?;
        (alias.is_absolute() && alias != self.root).then(|| alias.into())
    }
}

impl PrivateCopy {
    /// Makes these files newer than any build.
    ///
    /// A build that the user makes meanwhile shows through an overlay, and would pass for a build of these files.
    pub fn outdate_builds_of(&self, paths: &[TreePath]) {
        if self.overlaid.is_empty() {
            return;
        }
        for path in paths {
            let _ = transfer::set_time(&path.under(&self.place.path), SystemTime::now());
        }
    }
}

fn history_of(site: &Path, repository_number: usize) -> PathBuf {
    site.join("history").join(repository_number.to_string())
}
