//! A private copy of a checkout: its files, ignored ones too, and its repositories.
//!
//! `plan.rs` lists what to copy, and `transfer.rs` copies it. Most other files handle references to the project's own
//! path, which would make the tests in a copy run the original's code.

mod cargo;
mod editable;
mod installs;
mod links;
mod plan;
mod python;
mod reads;
mod set_aside;
mod transfer;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result};

pub(super) use self::plan::holds_packages;
use self::plan::{CopyPlan, CopyRoute, CopySource};
use super::Checkout;
use crate::model::ids::CommitId;
use crate::model::isolation::{CopyForm, CopyPlace};
use crate::model::place::Place;
use crate::process::{Mount, MountLayer, PathMapping, Redirects, Stop};
use crate::snapshots::{LOCATING_VARIABLES, TreePath};

/// The options for making a private copy.
pub struct CopyRequest<'a> {
    /// An empty folder that will hold the copy and its supporting files.
    pub site: &'a Path,
    pub form: CopyForm,
    /// The folder of the original in which commands would run.
    pub dir: &'a Path,
    /// The words of those commands, some of which may name a virtual environment.
    pub command_words: &'a [String],
    /// Ignored files that daveloop will write in the copy. A mount does not show such writes in an overlay.
    pub ignored_to_write: &'a [TreePath],
    pub stop: &'a Stop,
}

pub struct PrivateCopy {
    pub place: CopyPlace,
    pub path_mapping: PathMapping,
    /// Folders of the copy that are overlays. On disk they hold only new writes, but commands also see the original's
    /// files in them.
    pub overlaid: Vec<PathBuf>,
    /// Non-ignored links that pointed into the original and were given a new target.
    pub retargeted: HashSet<TreePath>,
    /// Files and folders of the original that could not be read, and are missing from the copy.
    pub unreadable: Vec<PathBuf>,
    installs: Vec<CopyRoute>,
    /// When the last file or link was copied.
    finished: SystemTime,
    copy_folder: PathBuf,
}

impl Checkout {
    /// Makes a private copy of this checkout, without changing the checkout.
    pub fn make_copy(&self, request: &CopyRequest) -> Result<PrivateCopy> {
        let root = links::root_of_copy(&self.root, request.site);
        // A plain folder is listed through the store, so the store must exist.
        self.snapshots.create()?;
        let listing = self.list()?;
        let ignored = listing.ignored.iter().map(|path| path.under(&self.root).components().collect()).collect();
        let to_write = request.ignored_to_write.iter().map(|path| path.under(&self.root)).collect();
        let source = CopySource { checkout: self, ignored, may_overlay: request.form == CopyForm::Mount, to_write };
        let mut plan = CopyPlan::of(&source, &root)?;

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
            copy_folder: request.site.into(),
        };
        copy.make_links(&plan, &redirects)?;
        copy.finished = SystemTime::now();
        for (number, repository) in plan.repositories.iter().enumerate() {
            let objects = match request.form {
                CopyForm::Mount => history_of(request.site, number).join("objects"),
                CopyForm::Plain => repository.original.objects(),
            };
            repository.copy.finish_copy(&repository.original, &objects).context("cannot copy the repository")?;
        }
        Ok(copy)
    }

    /// The checkout for a copy of this one at `root`. Only runs edit a copy, so every change there is attributed to
    /// them.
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

    /// Moves a copy's HEAD to this commit and branch, unless it is already there.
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

    /// Refreshes a copy's git index, so that git knows that the newly copied files are unmodified.
    pub fn refresh_git(&self) {
        if let Some(repository) = &self.repository
            && self.place == Place::PrivateCopy
        {
            repository.refresh_index();
        }
    }

    /// Mounts the copy over the original. This runs before files are copied, so it fails early if mounting is not
    /// allowed.
    fn mount(&self, plan: &CopyPlan, root: &Path, copy_folder: &Path) -> Result<PathMapping> {
        fs::create_dir_all(root)?;
        let mut layers = vec![MountLayer::Folder { source: root.into(), at: self.root.clone() }];
        for (number, overlay) in plan.overlays.iter().enumerate() {
            let work_dir = copy_folder.join("overlays").join(number.to_string());
            fs::create_dir_all(&work_dir)?;
            // Writes go to the copy's own folder, so daveloop finds reports and builds at their usual paths.
            fs::create_dir_all(&overlay.to)?;
            let original = &overlay.from;
            layers.push(MountLayer::CopyOnWrite {
                source: original.clone(),
                at: original.clone(),
                changes: overlay.to.clone(),
                work_dir,
            });
        }

        // The mount hides the original's git objects, so they need a path that works both inside and outside the mount.
        let histories = copy_folder.join("history");
        fs::create_dir(&histories)?;
        layers.push(MountLayer::EmptyFolder { at: histories });
        for (number, repository) in plan.repositories.iter().enumerate() {
            let history = history_of(copy_folder, number);
            fs::create_dir(&history)?;
            // git-lfs looks for its files beside the objects that a repository borrows.
            for (name, source) in [("objects", repository.original.objects()), ("lfs", repository.original.lfs_store())]
            {
                if source.exists() {
                    links::link(&source, &history.join(name), &source)?;
                    layers.push(MountLayer::ReadOnlyFolder { source, at: history.join(name) });
                }
            }
        }
        Ok(PathMapping::through_mount(Mount::new(&layers)?, root, &self.root))
    }

    /// Sets up path rewriting for a plain copy, and adds the project's external virtual environments to the plan.
    fn redirect(
        &self,
        plan: &mut CopyPlan,
        redirects: &mut Redirects,
        root: &Path,
        request: &CopyRequest,
    ) -> Result<PathMapping> {
        redirects.add(&self.root, root);
        if let Some(alias) = self.root_alias_from_pwd() {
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
        links::link_siblings(&self.root, root, redirects)?;
        let mut path_mapping = PathMapping::through_redirects(redirects.clone());
        if let Some(copy) = chosen_by_a_tool {
            path_mapping.set_variable("VIRTUAL_ENV", copy);
        }
        let installed = editable::import_folders(&self.root, request.dir);
        if !installed.is_empty() {
            let given = env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
            let paths = env::join_paths(given.iter().flat_map(env::split_paths).chain(installed))?;
            path_mapping.set_variable("PYTHONPATH", redirects.in_text(&paths.to_string_lossy()));
        }
        Ok(path_mapping)
    }

    /// The root's path according to `$PWD`, if that goes through a symlink. The user's variables and installed packages
    /// then contain that path.
    fn root_alias_from_pwd(&self) -> Option<PathBuf> {
        let here = PathBuf::from(env::var_os("PWD")?);
        let is_the_root = |folder: &&Path| folder.canonicalize().is_ok_and(|real| real == self.root);
        let alias = here.ancestors().find(is_the_root)?;
        (alias.is_absolute() && alias != self.root).then(|| alias.into())
    }
}

impl PrivateCopy {
    /// Makes these files newer than any build.
    ///
    /// A build that the user makes in the original is visible through an overlay, and would otherwise look up to date
    /// for these files.
    pub fn outdate_builds_of(&self, paths: &[TreePath]) {
        if self.overlaid.is_empty() {
            return;
        }
        for path in paths {
            let _ = transfer::set_time(&path.under(&self.place.path), SystemTime::now());
        }
    }
}

fn history_of(copy_folder: &Path, repository_number: usize) -> PathBuf {
    copy_folder.join("history").join(repository_number.to_string())
}
