//! How a command joins the namespaces that hold a mount. Only Linux has them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The paths through which another process, such as a keeper, can open a mount's namespaces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct NamespacePaths {
    pub namespaces: Vec<PathBuf>,
}

pub(super) use os::{join, proc_fd_path};

#[cfg(target_os = "linux")]
mod os {
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::CommandExt;
    use std::path::{Path, PathBuf};

    use super::NamespacePaths;

    pub fn proc_fd_path(file: &File) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
    }

    /// Makes the command join the namespaces. If it cannot, it fails to start rather than run in the user's own folder.
    #[expect(unsafe_code, reason = "only a process with one thread can join a namespace, as between fork and exec")]
    pub fn join(command: &mut std::process::Command, paths: &NamespacePaths, dir: &Path) {
        let namespaces: Option<Vec<_>> = paths.namespaces.iter().map(|path| File::open(path).ok()).collect();
        let dir = CString::new(dir.as_os_str().as_bytes()).ok();
        let join = move || {
            let (Some(namespaces), Some(dir)) = (&namespaces, &dir) else {
                return Err(io::Error::from(rustix::io::Errno::STALE));
            };
            for namespace in namespaces {
                rustix::thread::move_into_link_name_space(namespace.as_fd(), None)?;
            }
            Ok(rustix::process::chdir(dir.as_c_str())?)
        };
        // SAFETY: the closure makes system calls only, and neither allocates nor locks.
        unsafe { command.pre_exec(join) };
    }
}

/// No [`Mount`] can be made here, so these are never called.
#[cfg(not(target_os = "linux"))]
mod os {
    use std::path::{Path, PathBuf};

    pub fn proc_fd_path(_file: &std::fs::File) -> PathBuf {
        PathBuf::new()
    }

    pub fn join(_command: &mut std::process::Command, _address: &super::NamespacePaths, _dir: &Path) {}
}
