//! The languages that `script` recognises by file extension.

use std::path::Path;

use super::silencing::Syntax;

pub struct Language {
    extensions: &'static [&'static str],
    /// The language's name in a Markdown code fence.
    name: &'static str,
    /// Commands that run a file. The first one that is installed is used.
    pub commands: &'static [&'static str],
}

const LANGUAGES: &[Language] = &[
    Language { extensions: &["py"], name: "python", commands: &["python3", "python"] },
    Language { extensions: &["js", "mjs", "cjs"], name: "javascript", commands: &["node"] },
    Language { extensions: &["ts"], name: "typescript", commands: &["tsx", "bun", "deno run"] },
    Language { extensions: &["sh"], name: "sh", commands: &["bash", "sh"] },
    Language { extensions: &["bash"], name: "bash", commands: &["bash"] },
    Language { extensions: &["rb"], name: "ruby", commands: &["ruby"] },
    Language { extensions: &["pl"], name: "perl", commands: &["perl"] },
    Language { extensions: &["php"], name: "php", commands: &["php"] },
    Language { extensions: &["lua"], name: "lua", commands: &["lua"] },
    Language { extensions: &["r"], name: "r", commands: &["Rscript"] },
    Language { extensions: &["go"], name: "go", commands: &["go run"] },
    Language { extensions: &["ps1"], name: "powershell", commands: &["pwsh -File", "powershell -File"] },
];

pub fn of_file(file: &str) -> Option<&'static Language> {
    let extension = Path::new(file).extension()?;
    LANGUAGES.iter().find(|language| language.extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub fn is_code(file: &str) -> bool {
    of_file(file).is_some()
}

/// The language name for a code block that contains this file.
pub fn block_language(file: &str) -> &str {
    if let Some(language) = of_file(file) {
        return language.name;
    }
    match file.rsplit_once('.') {
        Some((_, extension)) => extension,
        None => "text",
    }
}

/// Detects whether a file is a shell script. If its extension is unknown, this uses its `#!` line, or else the
/// `command` that runs the program.
pub fn syntax(file: &str, code: &str, command: &str) -> Syntax {
    let shebang = code.lines().next().filter(|line| line.starts_with("#!"));
    let hint = match of_file(file) {
        Some(language) => language.name,
        None => shebang.unwrap_or(command),
    };
    let is_shell = hint.split([' ', '/']).any(|word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word));
    if is_shell { Syntax::Shell } else { Syntax::Other }
}

/// Whether `program` is a known interpreter, with or without a folder and a version, as in `/bin/python3.12`.
pub fn is_interpreter(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    let unversioned = name.trim_end_matches(|char: char| char.is_ascii_digit() || char == '.');
    LANGUAGES.iter().any(|language| language.commands.contains(&unversioned))
}
