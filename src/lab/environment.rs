//! Sets up the environment for a project's commands: like CI, and with result caches off so that every test runs.

use std::env;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::text;
use crate::process::Command;

/// Variables that turn off result caches, which would replay an earlier pass. Gradle and Bazel need flags instead,
/// which their entries in the runner table add.
const CACHES_OFF: [(&str, &str); 2] = [("TURBO_FORCE", "true"), ("NX_SKIP_NX_CACHE", "true")];

static ASKS_FOR_TERMINAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?i)\bnot (a|an interactive|connected to a|attached to a) (tty|terminal)|(requires?|needs?|must have) an? (tty|terminal)",
        r"|must be (run (in|on|from) )?a (tty|terminal)|inappropriate ioctl for device|raw mode is not supported",
        r"|/dev/tty.*(no such device|device not configured)",
    );
    text::compile(pattern)
});

pub fn apply(mut command: Command) -> Command {
    // Without `CI`, many runners watch for changes and never exit.
    if env::var_os("CI").is_none() {
        command = command.env("CI", "true");
    }
    for (name, value) in CACHES_OFF {
        command = command.env(name, value);
    }
    command
}

/// Whether the user's locale may make tools print their errors in a language other than English.
pub fn may_translate_errors() -> bool {
    let is_foreign = |locale: String| !matches!(locale.split(['_', '.', ':']).next(), Some("" | "en" | "C" | "POSIX"));
    ["LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"].into_iter().filter_map(|name| env::var(name).ok()).any(is_foreign)
}

/// Asks compilers, shells and other tools for English messages. The rest of the locale stays as it is.
pub fn in_english(command: Command) -> Command {
    command.env("LANGUAGE", "en")
}

/// Whether the output of a failed command says that it needs a terminal.
pub fn asks_for_terminal(output: &str) -> bool {
    cfg!(unix) && ASKS_FOR_TERMINAL.is_match(output)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn common_terminal_errors_are_recognised() {
        for (output, wanted) in [
            ("the input device is not a TTY", true),
            ("stty: 'standard input': Inappropriate ioctl for device", true),
            ("sudo: sorry, you must have a tty to run sudo", true),
            ("sh: 1: cannot open /dev/tty: No such device or address", true),
            ("bash: /dev/tty: Device not configured", true),
            ("FAILED test_terminal.py::test_tty", false),
        ] {
            assert_eq!(asks_for_terminal(output), wanted, "{output}");
        }
    }
}
