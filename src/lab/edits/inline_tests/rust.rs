//! The tests in a Rust source: items under `#[cfg(test)]` or a `test` attribute, at the top or in inline modules.
//!
//! This reads token trees instead of building a syntax tree. The bug may itself be a syntax error, and the same tests
//! must be found before and after it is fixed. A parser would also recurse into every expression, and overflow the
//! stack on some generated code.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::lines::lines;
use super::marker::{Marker, ModulePath};

/// Bounds the recursion. Modules below this depth count as code.
const MAX_MODULE_DEPTH: usize = 16;

/// Bounds the time spent on a malformed file, which is tokenized again after each error.
const MAX_TOKEN_ERRORS: usize = 100;

pub fn test_items(text: &str) -> Vec<Marker> {
    let mut search = RustTestSearch { text, markers: Vec::new() };
    match tokenize(text) {
        RustTokens::Valid(tokens) => search.module(&ModulePath::top(), tokens, 0..text.len()),
        RustTokens::Repaired(tokens) => {
            search.module(&ModulePath::top(), tokens, 0..text.len());
            search.protect_hidden_tests();
        }
        // Treating code as a test can only get a fix refused, whereas the opposite can get a false fix accepted.
        RustTokens::Unreadable if text.contains("test") => search.markers.push(Marker::top_level_test(0..text.len())),
        RustTokens::Unreadable => {}
    }
    search.markers
}

enum RustTokens {
    Valid(TokenStream),
    /// The tokens that remain after blanking out errors, such as an unmatched bracket or quote.
    Repaired(TokenStream),
    Unreadable,
}

/// Tokenizes `text`, skipping errors. The tokens' spans are valid until the next call on this thread.
fn tokenize(text: &str) -> RustTokens {
    let mut repaired = text.to_owned();
    for errors in 0..=MAX_TOKEN_ERRORS {
        // proc-macro2 would otherwise keep a copy of every text that this thread has ever given it.
        proc_macro2::extra::invalidate_current_thread_spans();
        let at = match repaired.parse::<TokenStream>() {
            Ok(tokens) if errors == 0 => return RustTokens::Valid(tokens),
            Ok(tokens) => return RustTokens::Repaired(tokens),
            Err(error) => error.span().byte_range().start,
        };
        let Some(bad_char) = repaired[at..].chars().next() else { break };
        // Use one space per byte, so that offsets in the repaired text match those in the original.
        repaired.replace_range(at..at + bad_char.len_utf8(), &" ".repeat(bad_char.len_utf8()));
    }
    RustTokens::Unreadable
}

struct RustTestSearch<'a> {
    text: &'a str,
    markers: Vec<Marker>,
}

impl RustTestSearch<'_> {
    /// Searches the module that has these `tokens`, which lie in the span `inside`.
    fn module(&mut self, module: &ModulePath, tokens: TokenStream, inside: Range<usize>) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        if self.is_only_for_tests(&tokens) {
            self.markers.push(Marker::Test { module: module.clone(), span: inside });
            return;
        }
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            let (attributes, item) = split_attributes(rest);
            let length = if attributes.iter().any(|token| self.is_test_attribute(token)) {
                let length = attributes.len() + item_length(item);
                self.markers.push(Marker::Test { module: module.clone(), span: span_of(&rest[..length]) });
                length
            } else {
                if let [TokenTree::Ident(keyword), TokenTree::Ident(name), TokenTree::Group(body), ..] = rest
                    && keyword == "mod"
                    && body.delimiter() == Delimiter::Brace
                    && module.depth() < MAX_MODULE_DEPTH
                {
                    self.inline_module(module.child(&name.to_string()), body);
                }
                attributes.len().max(1)
            };
            rest = &rest[length..];
        }
    }

    fn inline_module(&mut self, module: ModulePath, body: &Group) {
        let inside = body.span_open().byte_range().end..body.span_close().byte_range().start;
        self.module(&module, body.stream(), inside.clone());
        self.markers.push(Marker::ModuleEnd { module, at: inside.end });
    }

    /// Whether a module has the inner attribute `#![cfg(test)]`.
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

    /// Protects tests that a syntax error hides, as when a missing quote makes them part of a string. If a line starts
    /// with a test attribute but is not in a known test, the rest of the file counts as a test.
    fn protect_hidden_tests(&mut self) {
        for line in lines(self.text) {
            let code = line.text.trim_start();
            let at = line.span.start + line.text.len() - code.len();
            if code.strip_prefix('#').is_some_and(marks_a_test) && !self.is_in_a_test(at) {
                self.markers.retain(|marker| marker.span().end <= at);
                self.markers.push(Marker::top_level_test(at..self.text.len()));
                return;
            }
        }
    }

    fn is_in_a_test(&self, at: usize) -> bool {
        self.markers.iter().any(|marker| marker.span().contains(&at))
    }
}

/// Whether `source` begins with the brackets of `#[cfg(test)]`, `#[test]`, `#[tokio::test]` or the like.
fn marks_a_test(source: &str) -> bool {
    let Some(attribute) = attribute_in(source) else { return false };
    let path = attribute.split('(').next().unwrap_or_default();
    attribute == "cfg(test)" || attribute.starts_with("cfg(all(test") || path == "test" || path.ends_with("::test")
}

/// The contents of the square brackets at the start of `source`, without white space.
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
        let continues = tokens.get(index + 1).is_some_and(continues_an_item);
        if is_punct(token, ';') || (is_group(token, Delimiter::Brace) && !continues) {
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
