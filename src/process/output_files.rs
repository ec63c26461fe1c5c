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
    use std::fs::{self, File};
    use std::os::unix::fs::FileTypeExt;
    use std::path::{Path, PathBuf};

    use sysinfo::{Pid, ProcessRefreshKind, UpdateKind};

    use crate::process::process_table::ProcessTable;

    pub fn is_pipe(stream: &File) -> bool {
        stream.metadata().is_ok_and(|found| found.file_type().is_fifo())
    }

    /// The files that the other programs of daveloop's pipeline write. A pipeline shares one process group.
    pub fn files_written() -> Vec<PathBuf> {
        let mut table = ProcessTable::read();
        let own_group = group_of(std::process::id());
        let mut members = table.select(|process| group_of(process.pid().as_u32()) == own_group);
        let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
        table.read_details(&members, details);

        let mut files = Vec::new();
        for member in members.iter().filter_map(|id| table.get(*id)) {
            if let Some(dir) = member.cwd()
                && member.name() == "tee"
            {
                // `tee` may not have created its file yet.
                let named = member.cmd().iter().skip(1).map(|argument| dir.join(argument));
                files.extend(named.map(|file| file.canonicalize().unwrap_or(file)));
            }
        }
        // Only Linux shows the input and output of other processes, by which daveloop's output can be followed.
        let stream = |process: Pid, number: u8| fs::read_link(format!("/proc/{process}/fd/{number}")).ok();
        let own_id = Pid::from_u32(std::process::id());
        let mut outputs: Vec<_> = [1, 2].into_iter().filter_map(|number| stream(own_id, number)).collect();
        members.sort();
        for member in members {
            if stream(member, 0).is_some_and(|input| is_name_of_pipe(&input) && outputs.contains(&input)) {
                outputs.extend(stream(member, 1));
            }
        }
        [files, outputs].concat()
    }

    fn is_name_of_pipe(target: &Path) -> bool {
        target.to_string_lossy().starts_with("pipe:")
    }

    #[expect(unsafe_code, reason = "rustix panics on the group 0, which kernel threads have")]
    fn group_of(process: u32) -> libc::pid_t {
        // SAFETY: the call reads and writes no memory of ours.
        unsafe { libc::getpgid(process.cast_signed()) }
    }
}
