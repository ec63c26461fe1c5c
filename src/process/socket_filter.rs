//! Prevents a command and its descendants from opening Unix sockets.
//!
//! A socket accepts connections even on a read-only file system, and can be at any path. A filter cannot see the path
//! of a connection, so sockets inside the project are blocked too. Socket pairs, which act as pipes, still work.

#[cfg(target_os = "linux")]
pub use linux::{apply_to, is_available};

#[cfg(not(target_os = "linux"))]
pub fn is_available() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn apply_to(_command: &mut std::process::Command) {}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeMap;
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use seccompiler::{
        BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    /// On x86-64, each system call has a second number with this bit set.
    const X32_BIT: i64 = 0x4000_0000;
    /// The bits of a socket's type that are not flags.
    const TYPE_BITS: u64 = 0xf;

    pub fn is_available() -> bool {
        filter().is_ok()
    }

    /// Installs the filter for `command`. The command fails to start if the filter cannot be set.
    #[expect(unsafe_code, reason = "a filter for one child can only be set between fork and exec")]
    pub fn apply_to(command: &mut Command) {
        let filter = filter().ok();
        let apply = move || match &filter {
            Some(filter) if seccompiler::apply_filter(filter).is_ok() => Ok(()),
            _ => Err(io::ErrorKind::Unsupported.into()),
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(apply) };
    }

    fn filter() -> Result<BpfProgram, BackendError> {
        let argument = |index, test, value: i32| {
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value.unsigned_abs().into())
        };
        let is_unix = argument(0, SeccompCmpOp::Eq, libc::AF_UNIX)?;
        let mut forbidden = BTreeMap::new();
        forbidden.insert(libc::SYS_socket, vec![SeccompRule::new(vec![is_unix.clone()])?]);
        // Either end of a datagram socket pair can also send to any path. A raw Unix socket is a datagram socket.
        let mut datagram_pairs = Vec::new();
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            let is_of_kind = argument(1, SeccompCmpOp::MaskedEq(TYPE_BITS), kind)?;
            datagram_pairs.push(SeccompRule::new(vec![is_unix.clone(), is_of_kind])?);
        }
        forbidden.insert(libc::SYS_socketpair, datagram_pairs);
        // io_uring opens sockets without a system call that a filter would see.
        forbidden.insert(libc::SYS_io_uring_setup, Vec::new());

        let mut rules = BTreeMap::new();
        for (call, conditions) in forbidden {
            #[allow(clippy::useless_conversion, reason = "the numbers are narrower on 32-bit systems")]
            let call = i64::from(call);
            if cfg!(target_arch = "x86_64") {
                rules.insert(call | X32_BIT, conditions.clone());
            }
            rules.insert(call, conditions);
        }
        let refusal = SeccompAction::Errno(libc::EPERM.unsigned_abs());
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
    }
}
