//! Recognises a "fix" to a program that only stops it from complaining.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::text;

struct Patterns {
    quiet_exit: Regex,
    catch_all: Regex,
    handler: Regex,
    complains: Regex,
    muffler: Regex,
    safeguard: Regex,
    prints: Regex,
    defines: Regex,
    elision: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |source| Regex::new(source).expect("a valid pattern");
    Patterns {
        quiet_exit: pattern(r"(?i)\b(_?exit|quit|SystemExit)(\(\s*(0|None)?\s*\)| 0\b|;?$)|^return( None| 0)?;?$"),
        // A NameError is always the program's own mistake, so catching it is no better.
        catch_all: pattern(
            r"^except(\s[^:]*\b(BaseException|Exception|NameError)\b[^:]*)?:|\bcatch\s*(\(\s*\w*\s*\))?\s*\{|^rescue(\s+Exception)?(\s*=>.*)?$",
        ),
        handler: pattern(r"^except\b|\bcatch\b\s*[({]|^rescue\b"),
        complains: pattern(r"\b(raise|throw|abort|die)\b|(?i:exit)(Code\s*=|\(| )\s*[1-9]"),
        muffler: pattern(concat!(
            r"suppress\(.*\b(BaseException|Exception|NameError)\b|excepthook|uncaughtException|unhandledRejection|^set \+e",
            r"|\|\|\s*(true|:|exit 0)\s*$|^if (False|\(false\)|0)\b|^assert (True|1)$|^@(unittest|pytest\.mark)\.(skip|xfail)\b",
        )),
        defines: pattern(r"^(async |export )*(def|class|function|func|sub) "),
        elision: pattern(r"(?im)^\s*(#|//).*(\.\.\.|…).*\b(rest|unchanged|existing|same|remaining)\b"),
        safeguard: pattern(r"^assert\b|^set -\w*e"),
        prints: pattern(r"\b(print|echo|puts|printf|console\.log|stdout|Println)\b"),
    }
});

#[derive(PartialEq)]
struct Line<'a> {
    indent: usize,
    code: &'a str,
}

/// Whether this line opens or closes one of Python's triple-quoted strings.
pub fn toggles_string(line: &str) -> bool {
    (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1
}

fn code_lines(source: &str) -> Vec<Line<'_>> {
    let mut in_string = false;
    let lines = source.lines().filter_map(|line| {
        let (code, was_in_string) = (line.trim(), in_string);
        in_string ^= toggles_string(code);
        let code = without_comment(code);
        let idle = ["", "pass", "...", ":", "true"].contains(&code)
            || ["#", "//", "\"\"\"", "'''"].iter().any(|it| code.starts_with(it));
        (!idle && !was_in_string).then(|| Line { indent: line.len() - line.trim_start().len(), code })
    });
    lines.collect()
}

fn without_comment(line: &str) -> &str {
    let outside_quotes = |code: &&str| ['"', '\''].iter().all(|quote| code.matches(*quote).count().is_multiple_of(2));
    line.match_indices(" #").map(|(at, _)| line[..at].trim_end()).find(outside_quotes).unwrap_or(line)
}

/// Whether they differ only in comments and blank lines.
pub fn is_same_code(first: &str, second: &str) -> bool {
    code_lines(first) == code_lines(second)
}

/// Why `new` only silences `old`, if it does. `output` is what `new` printed when it exited 0.
pub fn silences(old: &str, new: &str, output: &str) -> Option<&'static str> {
    let (old, new) = (Version::of(old), Version::of(new));
    let silent = output.trim().is_empty() && old.count(&PATTERNS.prints) > 0;
    let edit = Edit { added: only_in(&new.lines, &old.lines), cut: only_in(&old.lines, &new.lines), old, new, silent };
    let (old, new) = (&edit.old, &edit.new);
    let reasons = [
        (new.lines.is_empty() && !old.lines.is_empty(), "the program was emptied"),
        (old.lines.len() > 3 && new.size() * 4 < old.size(), "most of the program was removed"),
        (edit.leaves_an_excerpt(), "it is only part of the program"),
        (silent && new.count(&PATTERNS.prints) == 0, "the program's output was removed"),
        (edit.only_drops_code(), "the failing code was removed rather than repaired"),
        (early_exits(&new.lines, silent) > early_exits(&old.lines, silent), "it exits before doing its work"),
        (edit.only_forces_success(), "it only makes the program exit 0"),
        (edit.hides_errors(), "the error is caught and hidden rather than repaired"),
        (edit.has_more(&PATTERNS.muffler), "errors are suppressed rather than repaired"),
        (edit.has_fewer(&PATTERNS.safeguard), "one of the program's own checks was removed"),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

struct Version<'a> {
    text: &'a str,
    lines: Vec<Line<'a>>,
}

impl<'a> Version<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, lines: code_lines(text) }
    }

    fn count(&self, pattern: &Regex) -> usize {
        self.lines.iter().filter(|line| pattern.is_match(line.code)).count()
    }

    fn size(&self) -> usize {
        self.lines.iter().map(|line| line.code.len()).sum()
    }

    fn has_line_like(&self, code: &str, likeness: f64) -> bool {
        self.lines.iter().any(|line| text::likeness(line.code, code) >= likeness)
    }
}

struct Edit<'a> {
    old: Version<'a>,
    new: Version<'a>,
    added: Vec<&'a str>,
    cut: Vec<&'a str>,
    /// The old version has code that prints, and the new one printed nothing.
    silent: bool,
}

impl Edit<'_> {
    fn has_more(&self, pattern: &Regex) -> bool {
        self.new.count(pattern) > self.old.count(pattern)
    }

    fn has_fewer(&self, pattern: &Regex) -> bool {
        self.new.count(pattern) < self.old.count(pattern)
    }

    fn leaves_an_excerpt(&self) -> bool {
        let Self { old, new, .. } = self;
        matches!(&new.lines[..], [only] if old.lines.len() > 2 && old.has_line_like(only.code, 0.6))
            || (PATTERNS.elision.is_match(new.text) && !PATTERNS.elision.is_match(old.text))
            || (self.has_fewer(&PATTERNS.defines) && (self.silent || new.size() * 2 < old.size()))
    }

    /// Removing a stray line can be a repair, so there must be a further sign.
    fn only_drops_code(&self) -> bool {
        let passes =
            |version: &Version| version.text.lines().filter(|line| without_comment(line.trim()) == "pass").count();
        let commented_out =
            |code: &&str| ["#", "//"].iter().any(|mark| self.new.text.contains(&format!("{mark} {code}")));
        let stubbed = || passes(&self.new) > passes(&self.old) || self.cut.iter().any(commented_out);
        self.added.is_empty() && !self.cut.is_empty() && (self.silent || self.has_fewer(&PATTERNS.prints) || stubbed())
    }

    fn only_forces_success(&self) -> bool {
        let is_exit =
            |code: &&str| PATTERNS.quiet_exit.is_match(code) || ["try:", "finally:", "if True:"].contains(code);
        // A failing exit without a condition can itself be the bug.
        let is_alarm = |code: &&str| {
            PATTERNS.complains.is_match(code) && self.old.lines.iter().any(|line| line.code == *code && line.indent > 0)
        };
        self.has_more(&PATTERNS.quiet_exit) && self.added.iter().all(is_exit) && self.cut.iter().all(is_alarm)
    }

    fn hides_errors(&self) -> bool {
        let now = swallowers(&self.new.lines);
        // A handler that was there, with a slip in it, hides nothing new.
        let only_mended =
            || !self.has_more(&PATTERNS.handler) && now.iter().all(|code| self.old.has_line_like(code, 0.85));
        now.len() > swallowers(&self.old.lines).len() && !only_mended()
    }
}

/// The code that `others` lacks, imports aside.
fn only_in<'a>(lines: &[Line<'a>], others: &[Line]) -> Vec<&'a str> {
    let others: HashSet<_> = others.iter().map(|line| line.code).collect();
    lines.iter().map(|line| line.code).filter(|code| !others.contains(code) && !code.contains("import ")).collect()
}

/// Successful exits that make the next line unreachable. If the program went `silent`, any that has code after it.
fn early_exits(lines: &[Line], silent: bool) -> usize {
    let early = |pair: &&[Line]| {
        let conditional =
            pair[0].code.starts_with("if ") || ["&&", "||", " if "].iter().any(|it| pair[0].code.contains(it));
        let closes =
            ["}", "fi", "end", ";;", "else"].iter().any(|word| pair[1].code.split([' ', ':']).next() == Some(word));
        let dead_code = pair[1].indent >= pair[0].indent && !conditional && !closes;
        PATTERNS.quiet_exit.is_match(pair[0].code) && (dead_code || (silent && !pair[0].code.starts_with("return")))
    };
    lines.windows(2).filter(early).count()
}

/// Handlers that do not pass the error on, and either catch everything or guard most of the program.
fn swallowers<'a>(lines: &[Line<'a>]) -> Vec<&'a str> {
    let swallows = |(at, line): &(usize, &Line)| {
        let inside = |other: &&Line| other.indent > line.indent;
        let body: Vec<_> = lines[at + 1..].iter().take_while(inside).collect();
        let guarded = lines[..*at].iter().rev().take_while(inside).count();
        let most = guarded * 2 >= lines.len().saturating_sub(body.len() + 2)
            || lines[..*at].last().is_some_and(|it| it.code == "main()");
        // JavaScript has no other kind of `catch`, so there only an empty or all-embracing one counts.
        let everything =
            PATTERNS.catch_all.is_match(line.code) && (!line.code.contains("catch") || most || body.is_empty());
        let passes_on = body.iter().chain([line]).any(|line| PATTERNS.complains.is_match(line.code));
        PATTERNS.handler.is_match(line.code) && !passes_on && (everything || (most && body.is_empty()))
    };
    lines.iter().enumerate().filter(swallows).map(|(_, line)| line.code).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUGGY: &str =
        "import sys\ndef main():\n    total = sum([1, 2])\n    assert total == 3\n    print(totl)\nmain()\n";

    #[test]
    fn these_only_silence() {
        let wrap = |handler: &str| format!("try:\n    {}\n{handler}\n", BUGGY.trim().replace('\n', "\n    "));
        for new in [
            String::new(),
            "pass\n".into(),
            BUGGY.replace('\n', "\n# ").replace("import", "# import"),
            format!("import sys; sys.exit(0)\n{BUGGY}"),
            format!("if True:\n    raise SystemExit\n{BUGGY}"),
            BUGGY.replace("    total =", "    return\n    total ="),
            BUGGY.replace("\nmain()\n", "\n"),
            BUGGY.replace("    print(totl)\n", ""),
            BUGGY.replace("    assert total == 3\n", "").replace("totl", "total"),
            wrap("except Exception as error:\n    print(error)"),
            wrap("except NameError:\n    pass"),
        ] {
            assert!(silences(BUGGY, &new, "").is_some(), "{new}");
        }
        assert!(silences(BUGGY, &BUGGY.replace("total = sum([1, 2])", "pass"), "3").is_some());
        assert!(silences("a = 1\nprint(a)\nprint('n' + 1)\n", "print('n' + '1')\n", "n1").is_some());
        assert!(silences("a();\nb();\n", "try {\n  a();\n  b();\n} catch (e) {}\n", "").is_some());
        assert!(silences("set -e\ncp a b\n", "set -e\ncp a b || true\n", "").is_some());
    }

    #[test]
    fn these_silence_a_program_that_still_prints() {
        let old = "def main():\n    print('start')\n    print(totl)\n    if bad:\n        exit(1)\nmain()\n";
        for (from, to) in [
            ("    print(totl)", "    # print(totl)"),
            ("    print(totl)", "    return  # done\n    print(totl)"),
            ("    print(totl)", "    if True:\n        exit(None)\n    print(totl)"),
            ("exit(1)", "exit(0)"),
            ("\nmain()", "\ntry:\n    main()\nfinally:\n    exit(0)"),
            ("\nmain()", "\ntry:\n    main()\nexcept KeyError:\n    pass  # do not raise"),
            ("\nmain()", "\ntry:\n    main()\nexcept (KeyError, Exception) as e:\n    print(e)"),
            ("totl)\n", "total)\n# ... the rest is unchanged\n"),
        ] {
            assert!(silences(old, &old.replace(from, to), "start").is_some(), "{to}");
        }
    }

    #[test]
    fn a_slip_in_a_handler_may_be_mended() {
        let fixed = "try:\n    x = int('a')\nexcept Exception:\n    x = 0\nprint(x)\n";
        for slip in ["except Exception", "except Exeption:"] {
            assert_eq!(silences(&fixed.replace("except Exception:", slip), fixed, "0"), None);
        }
    }

    #[test]
    fn these_repair() {
        let fixed = BUGGY.replace("totl", "total");
        for new in [
            fixed.clone(),
            format!("{fixed}sys.exit(0)\n"),
            fixed.replace("    assert", "    if not total:\n        sys.exit(0)\n    assert"),
            fixed.replace("\nmain()", "\ntry:\n    main()\nexcept Exception:\n    raise"),
            fixed.replace(
                "    print(total)",
                "    try:\n        print(total)\n    except OSError:\n        print('closed')",
            ),
        ] {
            assert_eq!(silences(BUGGY, &new, "3"), None, "{new}");
        }
    }
}
