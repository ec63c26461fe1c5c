//! The tests in a Rust source: items under `#[cfg(test)]` or a `test` attribute, at the top or in inline modules.
//!
//! This reads token trees, and builds no syntax tree. A syntax error may be the very bug, and the tests must be found
//! alike before and after it is fixed. A parser would also recurse into every expression, and overflow the stack on
//! some generated code.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::landmark::{Landmark, Module};
use super::lines::lines;

/// Bounds the recursion. Modules below this depth count as code.
const DEEPEST_MODULE: usize = 16;

/// Bounds the time spent on a damaged file, which is read again after each flaw.
const MOST_FLAWS: usize = 100;

pub fn test_items(text: &str) -> Vec<Landmark> {
    let mut search = Search { text, landmarks: Vec::new() };
    match tokenize(text) {
        Tokens::Sound(tokens) => search.module(&Module::top(), tokens, 0..text.len()),
        Tokens::Mended(tokens) => {
            search.module(&Module::top(), tokens, 0..text.len());
            search.protect_hidden_tests();
        }
        // To take code for a test can only get a fix refused. The opposite can get a false one accepted.
        Tokens::Unreadable if text.contains("test") => search.landmarks.push(Landmark::top_level_test(0..text.len())),
        Tokens::Unreadable => {}
    }
    search.landmarks
}

enum Tokens {
    Sound(TokenStream),
    /// What is left without the flaws, such as a bracket or a quote that has no partner.
    Mended(TokenStream),
    Unreadable,
}

/// The spans of the tokens are valid until the next call on this thread.
fn tokenize(text: &str) -> Tokens {
    let mut mended = text.to_owned();
    for flaws in 0..=MOST_FLAWS {
        // proc-macro2 would otherwise keep a copy of every text that this thread has ever given it.
        proc_macro2::extra::invalidate_current_thread_spans();
        let at = match mended.parse::<TokenStream>() {
            Ok(tokens) if flaws == 0 => return Tokens::Sound(tokens),
            Ok(tokens) => return Tokens::Mended(tokens),
            Err(error) => error.span().byte_range().start,
        };
        let Some(flaw) = mended[at..].chars().next() else { break };
        // A space for each byte, so that positions in the mended text are those in the real one.
        mended.replace_range(at..at + flaw.len_utf8(), &" ".repeat(flaw.len_utf8()));
    }
    Tokens::Unreadable
}

struct Search<'a> {
    text: &'a str,
    landmarks: Vec<Landmark>,
}

impl Search<'_> {
    /// Searches the module that has these `tokens`, which lie in the span `inside`.
    fn module(&mut self, module: &Module, tokens: TokenStream, inside: Range<usize>) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        if self.is_only_for_tests(&tokens) {
            self.landmarks.push(Landmark::Test { module: module.clone(), span: inside });
            return;
        }
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            let (attributes, item) = split_attributes(rest);
            let length = if attributes.iter().any(|token| self.is_test_attribute(token)) {
                let length = attributes.len() + item_length(item);
                self.landmarks.push(Landmark::Test { module: module.clone(), span: span_of(&rest[..length]) });
                length
            } else {
                if let [TokenTree::Ident(keyword), TokenTree::Ident(name), TokenTree::Group(body), ..] = rest
                    && keyword == "mod"
                    && body.delimiter() == Delimiter::Brace
                    && module.depth() < DEEPEST_MODULE
                {
                    self.inline_module(module.child(&name.to_string()), body);
                }
                attributes.len().max(1)
            };
            rest = &rest[length..];
        }
    }

    fn inline_module(&mut self, module: Module, body: &Group) {
        let inside = body.span_open().byte_range().end..body.span_close().byte_range().start;
        self.module(&module, body.stream(), inside.clone());
        self.landmarks.push(Landmark::ModuleEnd { module, at: inside.end });
    }

    /// Whether a module says `#![cfg(test)]` of itself.
    fn is_only_for_tests(&self, tokens: &[TokenTree]) -> bool {
        tokens.array_windows().any(|[hash, bang, brackets]| {
            is_punct(hash, '#')
                && is_punct(bang, '!')
                && attribute_in(self.source_of(brackets)).is_some_and(|attribute| attribute == "cfg(test)")
        })
    }

    fn is_test_attribute(&self, brackets: &TokenTree) -> bool {
        marks_a_test(self.source_of(brackets))
    }

    fn source_of(&self, token: &TokenTree) -> &str {
        &self.text[token.span().byte_range()]
    }

    /// A flaw can hide tests, as when a lost quote makes them part of a string. So if a line begins with a test's
    /// attribute and was not found to be in a test, all from there to the end of the file counts as one.
    fn protect_hidden_tests(&mut self) {
        for line in lines(self.text) {
            let code = line.text.trim_start();
            let at = line.span.start + line.text.len() - code.len();
            if code.strip_prefix('#').is_some_and(marks_a_test) && !self.is_in_a_test(at) {
                self.landmarks.retain(|landmark| landmark.span().end <= at);
                self.landmarks.push(Landmark::top_level_test(at..self.text.len()));
                return;
            }
        }
    }

    fn is_in_a_test(&self, at: usize) -> bool {
        self.landmarks.iter().any(|landmark| landmark.span().contains(&at))
    }
}

/// Whether `source` begins with the brackets of `#[cfg(test)]`, `#[test]`, `#[tokio::test]` or the like.
fn marks_a_test(source: &str) -> bool {
    let Some(attribute) = attribute_in(source) else { return false };
    let path = attribute.split('(').next().unwrap_or_default();
    attribute == "cfg(test)" || attribute.starts_with("cfg(all(test") || path == "test" || path.ends_with("::test")
}

/// What is in the square brackets that `source` begins with, less its white space.
fn attribute_in(source: &str) -> Option<String> {
    let inside = source.strip_prefix('[')?.split(']').next()?;
    Some(inside.split_whitespace().collect())
}

/// The attributes that `tokens` begin with, and what follows them. A doc comment has the tokens of an attribute.
fn split_attributes(tokens: &[TokenTree]) -> (&[TokenTree], &[TokenTree]) {
    let mut rest = tokens;
    while let [hash, brackets, after @ ..] = rest
        && is_punct(hash, '#')
        && is_group(brackets, Delimiter::Bracket)
    {
        rest = after;
    }
    tokens.split_at(tokens.len() - rest.len())
}

/// How many of `tokens` make up the item that they begin with. It ends with a semicolon or with braces.
fn item_length(tokens: &[TokenTree]) -> usize {
    for (index, token) in tokens.iter().enumerate() {
        let goes_on = tokens.get(index + 1).is_some_and(continues_an_item);
        if is_punct(token, ';') || (is_group(token, Delimiter::Brace) && !goes_on) {
            return index + 1;
        }
    }
    tokens.len()
}

/// Whether `token`, after braces, belongs to the same item, as in `use a::{b};` or `= if a { 1 } else { 2 };`.
fn continues_an_item(token: &TokenTree) -> bool {
    match token {
        // The next item may begin with an attribute, or with a macro's absolute path.
        TokenTree::Punct(punct) => !matches!(punct.as_char(), '#' | ':'),
        TokenTree::Ident(word) => word == "else" || word == "as",
        TokenTree::Group(_) => true,
        TokenTree::Literal(_) => false,
    }
}

fn span_of(tokens: &[TokenTree]) -> Range<usize> {
    tokens[0].span().byte_range().start..tokens[tokens.len() - 1].span().byte_range().end
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn is_group(token: &TokenTree, wanted: Delimiter) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == wanted)
}
