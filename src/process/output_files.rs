//! Finds the files that daveloop's own output goes to, as in `> run.log` or `| tee run.log`.

use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::fd::AsFd;
#[cfg(windows)]
use std::os::windows::io::AsHandle;
use std::path::PathBuf;
use std::sync::LazyLock;

use filepath::FilePath;

pub fn output_files() -> &'static [PathBuf] {
    static FILES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        #[cfg(unix)]
        let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
        #[cfg(windows)]
        let streams = [io::stdout().as_handle().try_clone_to_owned(), io::stderr().as_handle().try_clone_to_owned()];
        let streams: Vec<_> = streams.into_iter().flatten().map(File::from).collect();

        let mut files = Vec::new();
        files.extend(streams.iter().filter_map(|stream| stream.path().ok()));
        #[cfg(unix)]
        if streams.iter().any(pipeline::is_pipe) {
            files.extend(pipeline::files_written());
        }
        files
    });
    &FILES
}

#[cfg(unix)]
mod pipeline {
    use std::fs::File;
    use std::os::unix::fs::FileTypeExt;
    use std::path::PathBuf;

    use sysinfo::{ProcessRefreshKind, UpdateKind};

    use crate::process::process_table::ProcessTable;

    pub fn is_pipe(stream: &File) -> bool {
        stream.metadata().is_ok_and(|found| found.file_type().is_fifo())
    }

    /// The files that the other programs of daveloop's pipeline write. A pipeline shares one process group.
    pub fn files_written() -> Vec<PathBuf> {
        let mut table = ProcessTable::read();
        let own_group = group_of(std::process::id());
        let members = table.select(|process| group_of(process.pid().as_u32()) == own_group);
        let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
        table.read_details(&members, details);

        let mut files = Vec::new();
        for member in members.into_iter().filter_map(|id| table.get(id)) {
            // Only Linux shows where the output of another process goes.
            files.push(PathBuf::from(format!("/proc/{}/fd/1", member.pid())));
            if let Some(dir) = member.cwd()
                && member.name() == "tee"
            {
                files.extend(member.cmd().iter().skip(1).map(|argument| dir.join(argument)));
            }
        }
        files.iter().filter_map(|file| file.canonicalize().ok()).filter(|file| file.is_file()).collect()
    }

    #[expect(unsafe_code, reason = "rustix panics on the group 0, which kernel threads have")]
    fn group_of(process: u32) -> libc::pid_t {
        // SAFETY: the call reads and writes no memory of ours.
        unsafe { libc::getpgid(process.cast_signed()) }
    }
}
