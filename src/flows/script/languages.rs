//! The languages that `script` knows by a file's ending.

use std::path::Path;

use super::silencing::Syntax;

pub struct Language {
    endings: &'static [&'static str],
    /// As a code block names it.
    name: &'static str,
    /// Commands that run a file, of which the first installed one is used.
    pub commands: &'static [&'static str],
}

const LANGUAGES: &[Language] = &[
    Language { endings: &["py"], name: "python", commands: &["python3", "python"] },
    Language { endings: &["js", "mjs", "cjs"], name: "javascript", commands: &["node"] },
    Language { endings: &["ts"], name: "typescript", commands: &["tsx", "bun", "deno run"] },
    Language { endings: &["sh"], name: "sh", commands: &["bash", "sh"] },
    Language { endings: &["bash"], name: "bash", commands: &["bash"] },
    Language { endings: &["rb"], name: "ruby", commands: &["ruby"] },
    Language { endings: &["pl"], name: "perl", commands: &["perl"] },
    Language { endings: &["php"], name: "php", commands: &["php"] },
    Language { endings: &["lua"], name: "lua", commands: &["lua"] },
    Language { endings: &["r"], name: "r", commands: &["Rscript"] },
    Language { endings: &["go"], name: "go", commands: &["go run"] },
    Language { endings: &["ps1"], name: "powershell", commands: &["pwsh -File", "powershell -File"] },
];

pub fn of_file(file: &str) -> Option<&'static Language> {
    let ending = Path::new(file).extension()?;
    LANGUAGES.iter().find(|language| language.endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

pub fn is_code(file: &str) -> bool {
    of_file(file).is_some()
}

/// What to call the language of a code block that holds this file.
pub fn block_language(file: &str) -> &str {
    if let Some(language) = of_file(file) {
        return language.name;
    }
    match file.rsplit_once('.') {
        Some((_, ending)) => ending,
        None => "text",
    }
}

/// A file without a known ending is told by its `#!` line, or else by the `command` that runs the program.
pub fn syntax(file: &str, code: &str, command: &str) -> Syntax {
    let shebang = code.lines().next().filter(|line| line.starts_with("#!"));
    let clue = match of_file(file) {
        Some(language) => language.name,
        None => shebang.unwrap_or(command),
    };
    let is_shell = clue.split([' ', '/']).any(|word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word));
    if is_shell { Syntax::Shell } else { Syntax::Other }
}

/// Whether `program` is a known interpreter, with or without a folder and a version, as in `/bin/python3.12`.
pub fn is_interpreter(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    let unversioned = name.trim_end_matches(|char: char| char.is_ascii_digit() || char == '.');
    LANGUAGES.iter().any(|language| language.commands.contains(&unversioned))
}
