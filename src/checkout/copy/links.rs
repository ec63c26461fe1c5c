//! Makes a copy's links, so that those into the project lead into the copy, and all others lead where they did.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::plan::{Link, Plan};
use super::{PrivateCopy, transfer};
use crate::model::isolation::CopyForm;
use crate::process::Redirects;
use crate::snapshots::{TreePath, native_path};

/// So many of the folders above a project are imitated above a plain copy, for paths such as `../library`.
const FOLDERS_ABOVE: usize = 2;
/// A folder with more in it than this is a heap, such as the one for temporary files, and no place for projects.
const MOST_NEIGHBOURS: usize = 2000;

/// The copy and the folders just above it have the names that the original's have.
pub fn root_of_copy(original: &Path, site: &Path) -> PathBuf {
    let top = original.ancestors().take(FOLDERS_ABOVE + 1).last().unwrap_or(original);
    site.join("tree").join(original.strip_prefix(top).unwrap_or(Path::new("")))
}

/// Puts links to the original's neighbours beside the copy. A neighbour that has been copied too is reached as its copy.
pub fn link_surroundings(original: &Path, copy: &Path, redirects: &Redirects) -> Result<()> {
    fs::create_dir_all(copy).with_context(|| format!("cannot create {}", copy.display()))?;
    for (real, imitation) in original.ancestors().zip(copy.ancestors()).skip(1).take(FOLDERS_ABOVE) {
        let Ok(neighbours) = fs::read_dir(real) else { continue };
        for neighbour in neighbours.flatten().take(MOST_NEIGHBOURS) {
            // With that link, git in a copy of a plain folder would work on a repository of the user's.
            if neighbour.file_name() != ".git" {
                let target = native_path(&redirects.in_bytes(neighbour.path().as_os_str().as_encoded_bytes()));
                // It fails for the way down to the copy, which is there already.
                let _ = link(&target, &imitation.join(neighbour.file_name()), &neighbour.path());
            }
        }
    }
    Ok(())
}

/// `like` is a path to what the link is for. Windows has to be told whether that is a folder.
pub fn link(target: &Path, at: &Path, like: &Path) -> io::Result<()> {
    #[cfg(unix)]
    let made = {
        let _ = like;
        std::os::unix::fs::symlink(target, at)
    };
    #[cfg(windows)]
    let made = if like.is_dir() {
        std::os::windows::fs::symlink_dir(target, at)
    } else {
        std::os::windows::fs::symlink_file(target, at)
    };
    made
}

impl PrivateCopy {
    pub(super) fn make_links(&mut self, plan: &Plan, redirects: &Redirects) -> Result<()> {
        for planned in &plan.links {
            let Link { route, is_ignored, .. } = planned;
            // The user may have deleted it since.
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

    /// `None` if the link does the right thing as it is.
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
        let whole_path = link.route.from.parent()?.join(target);
        if target.is_absolute()
            && let Some(new_target) = redirected(target)
        {
            return Some(new_target);
        }
        let real_path = whole_path.canonicalize().ok();
        let finds_its_way = target.is_relative()
            && link.route.to.starts_with(&self.place.path)
            && steps_up <= link.depth + FOLDERS_ABOVE;
        match real_path.as_deref().and_then(redirected) {
            // A way out of the project and back in works as it is. One into a copied environment does not.
            Some(new_target) if finds_its_way && new_target.starts_with(&self.place.path) => None,
            Some(new_target) => Some(new_target),
            None if finds_its_way || target.is_absolute() => None,
            None => Some(real_path.unwrap_or(whole_path)),
        }
    }
}
