//! Takes corrected code from a reply, whose fences may be labelled, unlabelled, nested or missing.

use std::path::{Component, Path};

use super::{Edits, Program};
use crate::agent::signal::fence;
use crate::model::text;
use crate::proof::silencing::{is_same_code, toggles_string};

/// Below this likeness to the program, text without a fence is prose, and is not run.
const LEAST_LIKENESS: f32 = 0.3;

#[derive(Debug, PartialEq)]
struct Block {
    info: String,
    above: String,
    code: String,
}

/// `current`, with the reply's code in place. An error says why the reply is of no use.
pub fn edits(reply: &str, program: &Program, current: &Edits) -> Result<Edits, String> {
    // Local models bring their runner's spinner, and their own thinking.
    let reply = if reply.contains('\x1b') { text::clean(reply) } else { reply.into() };
    let reply =
        reply.trim_start().strip_prefix("<think>").and_then(|it| it.split_once("</think>")).map_or(&*reply, |it| it.1);
    let (blocks, mut edits) = (blocks(reply), current.clone());
    if let Some(main) = &program.main {
        let old = program.version(current, main);
        // A reply may also quote the error, a command, or the lines as they were.
        let rank = |block: &Block| (!is_same_code(old, &block.code), likeness(old, &block.code));
        let ranked = blocks.into_iter().map(|block| (rank(&block), block));
        let best =
            ranked.max_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal)).map(|(_, block)| block);
        let whole = || {
            Some(format!("{}\n", without_preface(reply.trim_matches('\n'), old).trim_end()))
                .filter(|whole| likeness(old, whole) >= LEAST_LIKENESS)
        };
        // A program given without a fence can have one inside it.
        let code =
            [best.map(|block| block.code), whole().filter(|whole| !has_outer_fence(whole))].into_iter().flatten();
        let code = code.max_by(|a, b| likeness(old, a).total_cmp(&likeness(old, b)));
        edits.insert(main.clone(), code.ok_or("the reply held no code")?);
    } else {
        let named: Vec<_> = blocks.iter().filter_map(|block| Some((name_of(block, program)?, &block.code))).collect();
        if named.is_empty() {
            return Err("the reply held no code block that names its file".into());
        }
        for (name, code) in named {
            let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
                && !name.contains(['\\', '~', ':']);
            if !inside || !program.may_write(name) {
                return Err(format!("{name} is not a source file inside the program's folder"));
            }
            edits.insert(name.into(), code.clone());
        }
    }
    Ok(edits)
}

/// `reply` less an opening such as "Here is the corrected program:".
fn without_preface<'a>(reply: &'a str, old: &str) -> &'a str {
    let is_preface = |line: &str| {
        line.starts_with(char::is_uppercase) && line.ends_with(':') && line.contains(' ') && !old.contains(line)
    };
    reply
        .split_once('\n')
        .filter(|(first, _)| is_preface(first))
        .map_or(reply, |(_, rest)| rest.trim_start_matches('\n'))
}

fn likeness(old: &str, new: &str) -> f32 {
    // By words, or by letters where there are too few words to tell.
    let mut diff = similar::TextDiff::configure();
    diff.timeout(std::time::Duration::from_secs(1));
    if old.len() < 200 { diff.diff_chars(old, new).ratio() } else { diff.diff_words(old, new).ratio() }
}

/// Whether there is a fence that is not inside a Python string.
fn has_outer_fence(text: &str) -> bool {
    let mut in_string = false;
    text.lines().any(|line| {
        in_string ^= toggles_string(line);
        !in_string && fence(line.trim()).is_some()
    })
}

fn blocks(reply: &str) -> Vec<Block> {
    let (mut blocks, mut above, mut lines) = (Vec::new(), "", reply.lines());
    while let Some(mut line) = lines.next() {
        // "Here it is: ```python"
        if let Some(at) = line.find(": ```").filter(|at| fence(&line[at + 2..]).is_some()) {
            (above, line) = (&line[..=at], &line[at + 2..]);
        }
        let Some(opener) = fence(line.trim_start()) else {
            above = if line.trim().is_empty() { above } else { line };
            continue;
        };
        let indent = &line[..line.len() - line.trim_start().len()];
        let mut rest: Vec<_> = lines.clone().collect();
        // Models nest fences of the same length, so first try to pair them up.
        let end = closing_line(&rest, opener, true).or_else(|| closing_line(&rest, opener, false));
        let end = end.unwrap_or_else(|| {
            // The closing fence may be on the last line of code.
            let Some(last) = rest.iter().position(|line| line.ends_with(opener)) else { return rest.len() };
            rest[last] = rest[last].trim_end_matches(opener);
            last + 1
        });
        let code = rest[..end].iter().flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]).collect();
        blocks.push(Block {
            info: line.trim()[opener.len()..].trim().into(),
            above: std::mem::take(&mut above).into(),
            code,
        });
        lines.nth(end);
    }
    blocks
}

fn closing_line(lines: &[&str], opener: &str, nesting: bool) -> Option<usize> {
    let (mut depth, mut in_string) = (0, false);
    lines.iter().position(|line| {
        in_string ^= nesting && toggles_string(line);
        match fence(line.trim()).filter(|found| found.starts_with(opener) && !in_string) {
            Some(found) if found != line.trim() => depth += usize::from(nesting),
            Some(_) if depth == 0 => return true,
            Some(_) => depth -= 1,
            None => {}
        }
        false
    })
}

/// The file that a block names, after its language or on the line above.
fn name_of<'a>(block: &'a Block, program: &Program) -> Option<&'a str> {
    let unmarked = |word: &'a str| {
        let word = word.rsplit('=').next().unwrap_or(word).trim_start_matches(['`', '*', '"', '\'', '#', '(']);
        word.trim_end_matches(['`', '*', '"', '\'', ':', ',', ')', '.']).trim_start_matches("./")
    };
    // The model may count from the folder above.
    let own = program.folder.as_ref().and_then(|folder| folder.file_name()?.to_str()).unwrap_or_default();
    let exists = |word: &&str| !program.original(word).is_empty();
    let bare = |word: &'a str| {
        let word = unmarked(word);
        word.strip_prefix(own)
            .and_then(|rest| rest.strip_prefix('/'))
            .filter(|rest| exists(rest) && !exists(&word))
            .unwrap_or(word)
    };
    let is_path = |word: &&str| {
        word.contains('/') || word.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic))
    };
    let in_info = block.info.split([' ', ':']).map(bare).find(|word| exists(word) || is_path(word));
    // In a sentence, a name may be only a mention, and the block only an excerpt.
    let words: Vec<_> = block.above.split_whitespace().map(bare).filter(|word| !word.is_empty()).collect();
    let is_label = words.len() <= 3 || block.above.trim_end_matches(['*', ' ']).ends_with(':');
    let about_running =
        |word: &&str| ["run", "running", "execute", "output", "usage"].contains(&word.to_lowercase().as_str());
    let is_source =
        !["text", "console", "output", "diff"].contains(&block.info.as_str()) && !words.iter().any(about_running);
    let named = words.last().copied().filter(is_path).or_else(|| words.iter().copied().rfind(exists));
    in_info.or(named.filter(|_| is_label && (is_source || words.len() == 1)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OLD: &str = "import math\nprint(math.pie)\n";
    const NEW: &str = "import math\nprint(math.pi)\n";

    fn taken(reply: &str) -> Result<String, String> {
        edits(reply, &Program::from_stdin(OLD.into()).unwrap(), &Edits::new()).map(|edits| edits["program"].clone())
    }

    #[test]
    fn the_program_is_found_among_other_blocks() {
        for reply in [
            format!("The error:\n```\nAttributeError\n```\nFixed:\n```py\n{NEW}```\nRun it:\n```sh\npython a.py\n```"),
            format!("Before:\n```\n{OLD}```\nAfter:\n~~~\n{NEW}~~~"),
            format!("1. Use this:\n   ```python\n   {}```", NEW.replace('\n', "\n   ")),
            format!("```python\n{NEW}"),
            NEW.into(),
            format!("<think>\nA typo.\n</think>\nHere is the program:\n\n{NEW}"),
            format!("\x1b[?25lHere it is: ```python\n{}```", NEW.trim_end()),
            format!("```\n{}  # typo\n```\nFixed:\n```\n{NEW}```", OLD.trim_end()),
        ] {
            assert_eq!(taken(&reply).as_deref(), Ok(NEW), "{reply}");
        }
    }

    #[test]
    fn a_fence_inside_the_code_does_not_end_it() {
        for inner in ["```sh", "```"] {
            let code = format!("\"\"\"Usage:\n{inner}\nrun\n```\n\"\"\"\n{NEW}");
            assert_eq!(taken(&format!("```python\n{code}```\nDone.")).as_ref(), Ok(&code));
            assert_eq!(taken(&code), Ok(code));
        }
    }

    #[test]
    fn a_sentence_names_a_file_unless_it_says_how_to_run_it() {
        let folder = tempfile::tempdir().unwrap();
        ["a.py", "main.sh"].iter().for_each(|name| std::fs::write(folder.path().join(name), OLD).unwrap());
        let program = Program::open(folder.path()).unwrap();
        let from_above = format!("{}/a.py", folder.path().file_name().unwrap().display());
        for label in ["Here is the corrected `a.py` file:", "**a.py** (fixed)", &from_above] {
            let reply = format!("{label}\n```python\n{NEW}```\nTo check, run main.sh:\n```sh\nsh main.sh\n```");
            assert_eq!(edits(&reply, &program, &Edits::new()), Ok([("a.py".into(), NEW.into())].into()), "{label}");
        }
    }

    #[test]
    fn prose_is_not_run() {
        assert!(taken("Sorry, but I would need to know a good deal more before I could help you with that.").is_err());
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_code_survives_a_proper_fence(code in "((```|```sh|'''|~~~|[a-z é]*)\n)*x\n") {
            let blocks = blocks(&format!("name\n{}\nafter", crate::model::text::fenced(&code, "py")));
            prop_assert_eq!(blocks, vec![Block { info: "py".into(), above: "name".into(), code }]);
        }
    }
}
