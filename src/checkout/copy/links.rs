//! Creates a copy's symlinks. Links into the project point into the copy, and all others keep their destination.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::plan::{CopyPlan, Link};
use super::{PrivateCopy, transfer};
use crate::model::isolation::CopyForm;
use crate::process::Redirects;
use crate::snapshots::{TreePath, native_path};

/// How many of the project's parent folders are mirrored above a plain copy, so that paths such as `../library` work.
const MIRRORED_PARENTS: usize = 2;
/// The most entries that are linked per parent folder. A larger folder, such as `/tmp`, is unlikely to hold projects.
const MAX_SIBLINGS: usize = 2000;

/// The path of the copy's root. The copy and its nearest parent folders have the same names as the original's.
pub fn root_of_copy(original: &Path, copy_folder: &Path) -> PathBuf {
    let top = original.ancestors().take(MIRRORED_PARENTS + 1).last().unwrap_or(original);
    copy_folder.join("tree").join(original.strip_prefix(top).unwrap_or(Path::new("")))
}

/// Creates links to the original's siblings beside the copy. If a sibling was copied too, the link points to its copy.
pub fn link_siblings(original: &Path, copy: &Path, redirects: &Redirects) -> Result<()> {
    fs::create_dir_all(copy).with_context(|| format!("cannot create {}", copy.display()))?;
    for (real, mirror) in original.ancestors().zip(copy.ancestors()).skip(1).take(MIRRORED_PARENTS) {
        let Ok(siblings) = fs::read_dir(real) else { continue };
        for sibling in siblings.flatten().take(MAX_SIBLINGS) {
            // With a link to `.git`, git in a copy of a plain folder would operate on one of the user's repositories.
            if sibling.file_name() != ".git" {
                let target = native_path(&redirects.in_bytes(sibling.path().as_os_str().as_encoded_bytes()));
                // This fails for the copy and its parent folder, which already exist.
                let _ = link(&target, &mirror.join(sibling.file_name()), &sibling.path());
            }
        }
    }
    Ok(())
}

/// Creates a symlink at `at`. Windows must be told whether the target is a folder, which is read from the path `like`.
pub fn link(target: &Path, at: &Path, like: &Path) -> io::Result<()> {
    #[cfg(unix)]
    let made = {
        let _ = like;
        std::os::unix::fs::symlink(target, at)
    };
    #[cfg(windows)]
    let made = if like.is_dir() {
        // A symlink needs Developer Mode. A junction, as npm and pnpm make, needs no rights, but cannot be relative.
        std::os::windows::fs::symlink_dir(target, at)
            .or_else(|_| junction::create(at.parent().unwrap_or(at).join(target), at))
    } else {
        std::os::windows::fs::symlink_file(target, at)
    };
    made
}

impl PrivateCopy {
    pub(super) fn make_links(&mut self, plan: &CopyPlan, redirects: &Redirects) -> Result<()> {
        for planned in &plan.links {
            let Link { route, is_ignored, .. } = planned;
            // The user may have deleted the link since it was listed.
            let Ok(mut target) = route.from.read_link() else { continue };
            if self.place.form == CopyForm::Plain
                && let Some(new_target) = self.new_target(planned, &target, redirects)
            {
                target = new_target;
                if !is_ignored && let Ok(in_tree) = route.to.strip_prefix(&self.place.path) {
                    self.retargeted.insert(TreePath::new(in_tree));
                }
            }
            match link(&target, &route.to, &route.from) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(error).with_context(|| format!("cannot copy the link {}", route.from.display()));
                }
                _ => {}
            }
        }
        transfer::set_folder_permissions(plan);
        Ok(())
    }

    /// The target that the link needs in the copy. `None` if its current target is correct.
    fn new_target(&self, link: &Link, target: &Path, redirects: &Redirects) -> Option<PathBuf> {
        let steps_up = target.components().take_while(|part| *part == Component::ParentDir).count();
        if target.is_relative() && steps_up <= link.depth {
            return None;
        }
        let redirected = |path: &Path| {
            let path = path.to_str()?;
            let new_path = redirects.in_text(path);
            (new_path != path).then(|| PathBuf::from(new_path))
        };
        let full_path = link.route.from.parent()?.join(target);
        if target.is_absolute()
            && let Some(new_target) = redirected(target)
        {
            return Some(new_target);
        }
        let real_path = full_path.canonicalize().ok();
        let resolves_in_copy = target.is_relative()
            && link.route.to.starts_with(&self.place.path)
            && steps_up <= link.depth + MIRRORED_PARENTS;
        match real_path.as_deref().and_then(redirected) {
            // A link that leaves the project and re-enters it works unchanged. A link into a copied environment does
            // not.
            Some(new_target) if resolves_in_copy && new_target.starts_with(&self.place.path) => None,
            Some(new_target) => Some(new_target),
            None if resolves_in_copy || target.is_absolute() => None,
            None => Some(real_path.unwrap_or(full_path)),
        }
    }
}
