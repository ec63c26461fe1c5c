//! Finds the places where a program exits successfully before its end.

use super::patterns::SUCCESS_EXIT;
use super::program::{CodeLine, ParsedProgram};

const BLOCK_ENDS: [&str; 5] = ["}", "fi", "end", ";;", "else"];

/// Counts the successful exits that make the next line unreachable. If the program `stopped_printing`, every successful
/// exit with code after it also counts, unless it is a `return`.
pub fn count_early(program: &ParsedProgram, stopped_printing: bool) -> usize {
    let mut count = 0;
    for [line, next] in program.lines.array_windows() {
        let explains_missing_output = stopped_printing && !line.code.starts_with("return");
        if SUCCESS_EXIT.is_match(line.code) && (explains_missing_output || makes_unreachable(line, next)) {
            count += 1;
        }
    }
    count
}

fn makes_unreachable(exit: &CodeLine, next: &CodeLine) -> bool {
    let is_conditional =
        exit.code.starts_with("if ") || ["&&", "||", " if "].iter().any(|sign| exit.code.contains(sign));
    let next_word = next.code.split([' ', ':']).next().unwrap_or_default();
    let is_last_in_block = next.indent < exit.indent || BLOCK_ENDS.contains(&next_word);
    !is_conditional && !is_last_in_block
}
