//! Splits shell text into words.

/// Splits `text` as a shell does, and removes quotes, escapes and comments. Text with an unclosed quote is returned as
/// one word, since callers also pass files that are not shell scripts, such as a Makefile.
pub fn shell_split(text: &str) -> Vec<String> {
    shell_words::split(text).unwrap_or_else(|_| vec![text.into()])
}

#[cfg(test)]
mod tests {
    use crate::model::settings::CommandLine;

    fn words(line: &str) -> Vec<String> {
        CommandLine::Shell(line.into()).words()
    }

    #[test]
    fn the_words_of_a_command_include_nested_commands_but_not_comments() {
        assert_eq!(words("sh -c 'a.sh;b.sh x'>log # c.sh"), ["sh", "-c", "a.sh", "b.sh", "x", "log"]);
    }

    #[test]
    fn an_unclosed_quote_hides_no_words() {
        assert_eq!(words("echo it's\nsh a.sh"), ["echo", "it", "s", "sh", "a.sh"]);
    }

    #[test]
    fn a_backslash_is_an_escape_unless_it_is_quoted() {
        assert_eq!(words(r"tests\a.py"), ["testsa.py"]);
        assert_eq!(super::shell_split(r"'tests\a.py'"), [r"tests\a.py"]);
    }
}
