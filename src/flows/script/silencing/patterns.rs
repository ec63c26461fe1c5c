//! Patterns that recognise kinds of code in common scripting languages.
//!
//! Every pattern except [`ELISION`] matches a single line without its indentation.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::compile;

/// Exits the program or returns from a function with success.
pub static SUCCESS_EXIT: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)\b(_?exit|quit|SystemExit)(\(\s*(0|None)?\s*\)| 0\b|;?$)|^return( None| 0)?;?$"));

/// Raises an error or exits with a failure, outside any string.
pub static RAISES_OR_FAILS: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^([^"']|"[^"]*"|'[^']*')*(\b(raise|throw|abort|die)\b|(?i:exit)(Code\s*=|\(| )\s*[1-9])"#)
});

/// Begins an error handler.
pub static HANDLER: LazyLock<Regex> = LazyLock::new(|| compile(r"^except\b|\bcatch\b\s*[({]|^rescue\b"));

/// Begins a handler that catches every error. A handler for `NameError` also counts, because that error is always a bug
/// in the program.
pub static CATCH_ALL: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^except(\s[^:]*\b(BaseException|Exception|NameError)\b[^:]*)?:|\bcatch\s*(\(\s*\w*\s*\))?\s*\{|^rescue(\s+Exception)?(\s*=>.*)?$",
    )
});

/// Turns errors off, or skips the code that would raise them.
pub static SUPPRESSES_ERRORS: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"suppress\(.*\b(BaseException|Exception|NameError)\b|excepthook|uncaughtException|unhandledRejection|^set \+e",
        r"|^if (False|\(false\)|0)\s*[:{]|^assert (True|1)$|^@(unittest|pytest\.mark)\.(skip|xfail)\b|exit=False",
        r"|\.catch\(\(?\w*\)?\s*=>\s*\{\s*\}\)|^eval \{$|^trap .*exit 0",
    ))
});

/// A shell command whose status is thrown away.
pub static OR_TRUE: LazyLock<Regex> = LazyLock::new(|| compile(r"\|\|\s*(true|:|exit 0)\s*$"));

/// A shell command that can exit 1 when nothing is wrong.
pub static MAY_EXIT_1: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(\(\(|(grep|diff|cmp|let|read|pgrep)\b)|\| *grep\b"));

/// One of the program's own checks: an assertion or `set -e`.
pub static SAFEGUARD: LazyLock<Regex> = LazyLock::new(|| compile(r"^assert\b|^set -\w*e"));

/// Writes output. An assignment to a variable called `print` does not.
pub static PRINTS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\b(print|echo|puts|printf|console\.log|stdout|Println)\b([^ ]|$| [^=])"));

/// Begins a function or a class.
pub static DEFINITION: LazyLock<Regex> = LazyLock::new(|| compile(r"^(async |export )*(def|class|function|func|sub) "));

/// A comment that stands for code which was left out, such as `# ... the rest is unchanged`.
pub static ELISION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?im)^\s*(#|//)[\s(\[]*(\.\.\.|…).*\b(rest|unchanged|existing|same|remaining)\b"));

/// The clause that follows a guarded block, up to the end of the part that says what is caught.
pub static HANDLER_CLAUSE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^except\b[^:]*|(?i:(^|\})\s*catch\b)[^{]*|(^|; )rescue\b[^;]*"));

/// Begins a block that a [`HANDLER_CLAUSE`] can end. In Ruby, the body of any method or block is one.
pub static OPENS_GUARDED_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i:\btry\s*([:{]|$))|\bbegin(;|$)|^def\b|\bdo( \|.*\|)?$"));

/// A call or a block that catches the errors of what is inside it: in Python, Perl, Lua and R.
pub static GUARDS_WHAT_FOLLOWS: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"\bsuppress\([^)]*|\beval\s*[{"']|\bx?pcall\b|\b(try|tryCatch|withCallingHandlers)\("#));

/// Catches the errors of the statement that it is part of: in JavaScript, Ruby, Perl, PHP and PowerShell.
pub static GUARDS_ITS_STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r#"\.catch\(|\.(on|once)\(['"]error['"]|[^;] rescue |\bor (warn|print|next|return)\b"#,
        r"|(^|[=(]\s*)@(include|require|[a-z]+_\w+\(|f[a-z]+\(|(un|mk|rm)[a-z]+\().*;$",
        r"|(?i:-(ErrorAction|EA)[ :]+(SilentlyContinue|Ignore|Continue))",
    ))
});

/// Lets a shell script go on after a command that fails.
pub static GUARDS_SHELL_COMMAND: LazyLock<Regex> = LazyLock::new(|| compile(r"\|\||^if (! )?[^\[(! ]"));

/// Catches errors wherever they arise: in Go, shells, PowerShell, Perl, PHP, R and JavaScript.
pub static GUARDS_ALL: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"\brecover\(\)|^trap\b.*(\bERR$|\{)|^set \+e|__DIE__|\bset_(error|exception)_handler\(|\boptions\(error\b",
        r"|(?i:\$ErrorActionPreference\s*=\s*.(SilentlyContinue|Ignore|Continue))",
        r"|\b(uncaughtException|unhandledRejection|excepthook)\b",
    ))
});

/// Begins a function. Whichever capture group matches holds its name.
pub static NAMED_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"\b(?:def|function|func|sub) +(?:\w+[.:])?(\w+)|^(\w+)\(\) *\{|(\w+) *(?:=|<-) *(?:async )?(?:function\b|\(.*\) *=>)",
    )
});
