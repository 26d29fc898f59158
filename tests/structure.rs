//! The modules of `src/` import each name from the module that owns it, and form no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// The names that code takes from the crate's root, outside its comments. The file is `depth` modules below the root.
fn names_from_the_root(source: &str, depth: usize) -> BTreeSet<String> {
    let lines = source.lines().map(|line| line.split("//").next().unwrap());
    let code = lines.flat_map(|line| ["\n", line]).collect::<String>();
    let code = code.replace(&format!("\nuse {}", "super::".repeat(depth)), "\nuse crate::");
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let Some(list) = path.strip_prefix('{') else {
            names.insert(first_word(path).to_owned());
            continue;
        };
        let (mut nesting, mut start) = (0, 0);
        for (at, letter) in list.char_indices() {
            if nesting == 0 && matches!(letter, ',' | '}') {
                names.extend(Some(first_word(&list[start..at]).to_owned()).filter(|name| !name.is_empty()));
                start = at + 1;
            }
            nesting += i32::from(letter == '{') - i32::from(letter == '}');
            if nesting < 0 {
                break;
            }
        }
    }
    names
}

type Imports = BTreeMap<String, BTreeSet<String>>;

/// The modules that are in a circle, or between two. The others are struck out from both ends.
fn in_circles(mut imports: Imports) -> Imports {
    loop {
        let left = imports.clone();
        imports.retain(|module, used| {
            used.retain(|other| other != module && left.contains_key(other));
            !used.is_empty() && left.values().any(|used| used.contains(module))
        });
        if imports == left {
            return imports;
        }
    }
}

#[test]
fn imports_name_their_module_and_form_no_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut imports, mut through_the_root) = (Imports::new(), Vec::new());
    for file in rust_files(&root) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        if path == Path::new("lib") {
            continue;
        }
        let depth = path.iter().count() - usize::from(path.ends_with("mod"));
        let is_module =
            |name: &String| root.join(name).is_dir() || root.join(name).with_extension("rs").is_file();
        let (modules, items): (BTreeSet<_>, BTreeSet<_>) =
            names_from_the_root(&fs::read_to_string(&file).unwrap(), depth)
                .into_iter()
                .partition(|name| is_module(name) && *name == name.to_lowercase());
        through_the_root.extend(items.iter().map(|item| format!("{}.rs: {item}", path.display())));
        imports.entry(path.iter().next().unwrap().to_str().unwrap().to_owned()).or_default().extend(modules);
    }
    assert!(imports["learn"].contains("quantize"), "the imports were not found");
    assert!(through_the_root.is_empty(), "import these from their own modules: {through_the_root:#?}");
    assert_eq!(in_circles(imports), Imports::new(), "these modules import each other");
}

#[test]
fn the_check_finds_what_it_looks_for() {
    let source = "use crate::{Error, model::{Law, Mdp},\n};\nuse super::super::Plan;\nuse super::Axis; // crate::Stream";
    assert!(names_from_the_root(source, 2).iter().eq(["Error", "Plan", "model"]));
    let edges = [("a", "b"), ("b", "c"), ("c", "b"), ("d", "d")];
    let imports = edges.map(|(module, used)| (module.to_owned(), BTreeSet::from([used.to_owned()])));
    assert!(in_circles(imports.into()).keys().eq(["b", "c"]));
}
