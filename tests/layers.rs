//! Holds the shape of the code: imports point down the layers, no modules import each other in a circle, and no two
//! types have the same name. Code that only tests compile is left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// From the top down, as in `docs/architecture.md`. Modules in one layer may not import each other.
const LAYERS: [&[&str]; 10] = [
    &["cli"],
    &["flows"],
    &["delivery"],
    &["run"],
    &["agent", "github", "proof", "view"],
    &["lab"],
    &["checkout"],
    &["snapshots", "store"],
    &["process"],
    &["model"],
];

/// The names that lead from the crate's root to a module or an item, such as `["lab", "Lab"]`.
type ItemPath = Vec<String>;

#[derive(Default)]
struct Modules {
    /// The modules that define a type of each name.
    types: BTreeMap<String, Vec<String>>,
    /// The paths inside the crate that each module names, by the module's own path.
    imports: BTreeMap<ItemPath, BTreeSet<ItemPath>>,
}

impl Modules {
    fn of_this_crate() -> Self {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut modules = Self::default();
        for layer in modules_declared_in(&parse(&fs::read_to_string(src.join("lib.rs")).unwrap())) {
            modules.add_files_of(&[layer], &src);
        }
        modules
    }

    /// Adds a module and all the modules inside it.
    fn add_files_of(&mut self, module: &[String], src: &Path) {
        let mut path = src.join(module.join("/"));
        // These modules have one file for each operating system.
        if ["process/awake", "process/os", "process/tree"].iter().any(|name| path.ends_with(name)) {
            path = src.join("process").join(std::env::consts::FAMILY).join(&module[1]);
        }
        let file = if path.join("mod.rs").exists() { path.join("mod.rs") } else { path.with_extension("rs") };
        for child in self.add_module(module, &fs::read_to_string(file).unwrap()) {
            self.add_files_of(&joined(module, &child), src);
        }
    }

    /// Returns the names of the module's children that have files of their own.
    fn add_module(&mut self, module: &[String], source: &str) -> BTreeSet<String> {
        let tokens = parse(source);
        let children = modules_declared_in(&tokens);
        for pair in tokens.windows(2) {
            if ["struct", "enum", "trait", "type"].iter().any(|keyword| is(&pair[0], keyword)) {
                self.types.entry(pair[1].to_string()).or_default().push(module.join("::"));
            }
        }
        let mut paths = BTreeSet::new();
        find_paths(&tokens, module, &children, &mut paths);
        self.imports.insert(module.to_vec(), paths);
        children
    }

    /// The module that defines what `path` names. An item that a module only passes on is followed to its source.
    fn defining_module(&self, path: &[String]) -> ItemPath {
        let length = (0..=path.len()).rfind(|length| self.imports.contains_key(&path[..*length])).unwrap_or(0);
        let (module, rest) = path.split_at(length);
        let passes_on = |other: &&ItemPath| {
            other.len() > module.len() + 1 && other.starts_with(module) && other.last() == rest.first()
        };
        match self.imports.get(module).and_then(|paths| paths.iter().find(passes_on)) {
            Some(source) if source != path => self.defining_module(source),
            _ => module.to_vec(),
        }
    }

    /// Each import as an arrow between two modules that have the same parent, and that contain its two ends.
    fn arrows_between_siblings(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut arrows = BTreeMap::<_, BTreeSet<_>>::new();
        for (from, paths) in &self.imports {
            for to in paths.iter().map(|path| self.defining_module(path)) {
                if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    arrows.entry(from[..=fork].join("::")).or_default().insert(to[..=fork].join("::"));
                }
            }
        }
        arrows
    }

    fn against_the_layers(&self) -> Vec<String> {
        let layer_of = |module: &str| {
            let layer = LAYERS.iter().position(|layer| layer.contains(&module));
            layer.unwrap_or_else(|| panic!("the module {module} is in no layer"))
        };
        let mut found = Vec::new();
        for (module, paths) in &self.imports {
            for path in paths {
                if path[0] != module[0] && layer_of(&path[0]) <= layer_of(&module[0]) {
                    found.push(format!("{} imports {}", module.join("::"), path.join("::")));
                }
            }
        }
        found
    }

    fn types_with_several_meanings(&self) -> Vec<String> {
        let repeated = self.types.iter().filter(|(_, modules)| modules.len() > 1);
        repeated.map(|(name, modules)| format!("{name} is in {}", modules.join(" and "))).collect()
    }

    /// The shortest circle through each module that is in one.
    fn circles(&self) -> Vec<String> {
        let arrows = self.arrows_between_siblings();
        let mut circles = Vec::new();
        for start in arrows.keys() {
            let mut seen = BTreeSet::new();
            let mut routes = VecDeque::from([vec![start.as_str()]]);
            while let Some(route) = routes.pop_front() {
                let Some(next) = arrows.get(route[route.len() - 1]) else { continue };
                if next.contains(start) {
                    circles.push(format!("{} -> {start}", route.join(" -> ")));
                    break;
                }
                for module in next.iter().filter(|module| seen.insert(*module)) {
                    routes.push_back([&route[..], &[module]].concat());
                }
            }
        }
        circles
    }
}

/// The tokens of a file, without the items that only tests compile.
fn parse(source: &str) -> Vec<TokenTree> {
    let mut tokens = Vec::new();
    let mut in_test_item = false;
    for token in source.parse::<TokenStream>().unwrap() {
        let text = token.to_string().replace(' ', "");
        if text.starts_with("[cfg(test") || text.starts_with("[cfg(all(test") {
            in_test_item = true;
        } else if in_test_item {
            in_test_item = !(text == ";" || text.starts_with('{'));
        } else {
            tokens.push(token);
        }
    }
    tokens
}

fn modules_declared_in(tokens: &[TokenTree]) -> BTreeSet<String> {
    let declarations = tokens.windows(3).filter(|item| is(&item[0], "mod") && is(&item[2], ";"));
    declarations.map(|item| item[1].to_string()).collect()
}

/// Collects every path that starts with `crate`, `super`, `self` or the name of one of the module's `children`.
fn find_paths(tokens: &[TokenTree], module: &[String], children: &BTreeSet<String>, found: &mut BTreeSet<ItemPath>) {
    for (index, token) in tokens.iter().enumerate() {
        let before = &tokens[..index];
        if let TokenTree::Group(group) = token {
            match before {
                [.., keyword, name] if is(keyword, "mod") => {
                    find_paths(&tokens_of(group.stream()), &joined(module, &name.to_string()), children, found);
                }
                _ if ends_with_separator(before) => {}
                _ => find_paths(&tokens_of(group.stream()), module, children, found),
            }
        } else if !ends_with_separator(before) && starts_with_separator(&tokens[index + 1..]) {
            let name = token.to_string();
            if ["crate", "super", "self"].contains(&name.as_str()) || children.contains(&name) {
                read_path(&tokens[index..], module.to_vec(), found);
            }
        }
    }
}

/// Reads the path at the start of `tokens`, relative to `path`. Braces give several paths.
fn read_path(tokens: &[TokenTree], mut path: ItemPath, found: &mut BTreeSet<ItemPath>) {
    match tokens.first() {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
            for item in tokens_of(group.stream()).split(|token| is(token, ",")).filter(|item| !item.is_empty()) {
                read_path(item, path.clone(), found);
            }
            return;
        }
        Some(TokenTree::Ident(name)) => {
            match name.to_string().as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.into()),
            }
            if starts_with_separator(&tokens[1..]) {
                return read_path(&tokens[3..], path, found);
            }
        }
        _ => {}
    }
    found.insert(path);
}

fn tokens_of(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn starts_with_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [first, second, ..] if is(first, ":") && is(second, ":"))
}

fn ends_with_separator(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [.., first, second] if is(first, ":") && is(second, ":"))
}

fn joined(module: &[String], name: &str) -> ItemPath {
    [module, &[name.into()]].concat()
}

fn modules_from(sources: &[(&str, &str)]) -> Modules {
    let mut modules = Modules::default();
    for (module, source) in sources {
        modules.add_module(&module.split("::").map(String::from).collect::<Vec<_>>(), source);
    }
    modules
}

#[test]
fn imports_point_down_the_layers() {
    let found = Modules::of_this_crate().against_the_layers();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let circles = Modules::of_this_crate().circles();
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}

#[test]
fn each_type_name_has_one_meaning() {
    let found = Modules::of_this_crate().types_with_several_meanings();
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_repeated_type_name_is_found() {
    let modules = modules_from(&[("lab", "pub struct Step; enum Other {}"), ("run", "enum Step {}")]);
    assert_eq!(modules.types_with_several_meanings(), ["Step is in lab and run"]);
}

#[test]
fn an_import_that_points_up_or_sideways_is_found() {
    let modules = modules_from(&[
        ("lab::copy", "use crate::{model::text, run::{Run}}; // crate::cli"),
        ("view", "fn show() { crate::proof::judge() }"),
    ]);
    assert_eq!(modules.against_the_layers(), ["lab::copy imports run::Run", "view imports proof::judge"]);
}

#[test]
fn a_circle_is_found_through_a_folder_and_a_re_export() {
    let modules = modules_from(&[
        ("run", "mod a; mod b; mod c; pub use a::First;"),
        ("run::a", "use super::b::inner::Second;"),
        ("run::b", "pub mod inner; #[cfg(test)] use super::c;"),
        ("run::b::inner", "use crate::run::First;"),
        ("run::c", "use super::a; #[cfg(test)] mod tests { use crate::run::b; }"),
    ]);
    assert_eq!(modules.circles(), ["run::a -> run::b -> run::a", "run::b -> run::a -> run::b"]);
}
