//! Imports point down the layers of docs/design.md, and no two files need each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::Visit;

/// From the top down. Whatever is not listed is the base.
const LAYERS: [&str; 14] = [
    "fuzzing",
    "export",
    "api",
    "reduce",
    "engine",
    "prepare",
    "request",
    "scan",
    "hdf5/values",
    "hdf5/read",
    "hdf5/file",
    "hdf5/format",
    "codec",
    "storage",
];

/// The names of a module, from the crate's root.
type Module = Vec<String>;

/// The files of one crate by their module, with the paths that each mentions and the names that it re-exports.
#[derive(Default)]
struct Crate(BTreeMap<Module, Mentions>);

#[derive(Default)]
struct Mentions {
    module: Module,
    paths: Vec<Module>,
    exports: BTreeMap<String, Module>,
    inline_depth: usize,
}

impl Mentions {
    /// A path from the crate's root, if it starts with `crate`, `super` or `self`, or may start with a child.
    fn absolute(&self, path: &[String]) -> Module {
        let supers = path.iter().take_while(|name| *name == "super").count();
        match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [&self.module, &path[1..]].concat(),
            _ => [
                &self.module[..self.module.len() - supers.saturating_sub(self.inline_depth)],
                &path[supers..],
            ]
            .concat(),
        }
    }

    fn add_tree(&mut self, tree: &syn::UseTree, mut path: Module, is_export: bool) {
        let (name, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_tree(&step.tree, path, is_export);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_tree(tree, path.clone(), is_export));
            }
            syn::UseTree::Name(name) => (name.ident.to_string(), name.ident.to_string()),
            syn::UseTree::Rename(rename) => (rename.ident.to_string(), rename.rename.to_string()),
            syn::UseTree::Glob(_) => ("*".into(), "*".into()),
        };
        path.push(name);
        let path = self.absolute(&path);
        if is_export {
            self.exports.insert(alias, path.clone());
        }
        self.paths.push(path);
    }
}

impl Visit<'_> for Mentions {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&item.tree, Vec::new(), !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.inline_depth += 1;
        syn::visit::visit_item_mod(self, item);
        self.inline_depth -= 1;
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Module = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if matches!(names[0].as_str(), "crate" | "super") {
            self.paths.push(self.absolute(&names));
        }
        syn::visit::visit_path(self, path);
    }
}

impl Crate {
    fn read(folder: &str) -> Self {
        let mut all = Self::default();
        all.add_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &[]);
        all
    }

    fn add_folder(&mut self, folder: &Path, parent: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let is_root = matches!(stem.as_str(), "mod" | "lib" | "main");
            let module =
                if is_root { parent.to_vec() } else { [parent, std::slice::from_ref(&stem)].concat() };
            if path.is_file() {
                let mut mentions = Mentions { module: module.clone(), ..Mentions::default() };
                mentions.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
                self.0.insert(module, mentions);
            } else if stem != "bin" {
                self.add_folder(&path, &module);
            }
        }
    }

    /// The file that defines what a path names.
    fn definer(&self, path: &[String]) -> Module {
        let len = (0..=path.len()).rfind(|&len| self.0.contains_key(&path[..len])).unwrap();
        match path.get(len).and_then(|name| self.0[&path[..len]].exports.get(name)) {
            Some(exported) if !exported.starts_with(&path[..=len]) && exported[..len] == path[..len] => {
                self.definer(exported)
            }
            _ => path[..len].to_vec(),
        }
    }

    /// The files that each file needs.
    fn needs(&self) -> Needs {
        let needs_of = |(module, mentions): (&Module, &Mentions)| {
            let needed = mentions.paths.iter().map(|path| self.definer(path)).filter(|other| other != module);
            (module.join("/"), needed.map(|other| other.join("/")).collect())
        };
        self.0.iter().map(needs_of).collect()
    }
}

type Needs = BTreeMap<String, BTreeSet<String>>;

/// The modules that each module of the Python package imports.
fn python_needs() -> Needs {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("bindings/python/python/h5frames");
    let mut needs = Needs::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        // The stub of the native module names types, but imports nothing when it runs.
        if path.extension().is_none_or(|extension| extension != "py") {
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        let imports =
            source.lines().filter_map(|line| line.trim().strip_prefix("from .")?.split_once(" import "));
        let modules =
            imports.flat_map(|(module, names)| if module.is_empty() { names } else { module }.split(", "));
        needs.insert(path.file_stem().unwrap().to_str().unwrap().into(), modules.map(Into::into).collect());
    }
    needs
}

/// What is left when the files that need nothing, or that nothing needs, are taken away again and again.
fn circles(mut needs: Needs) -> Needs {
    loop {
        let before = needs.clone();
        needs.values_mut().for_each(|needed| needed.retain(|file| before.contains_key(file)));
        needs
            .retain(|file, needed| !needed.is_empty() && before.values().any(|others| others.contains(file)));
        if needs == before {
            return needs;
        }
    }
}

#[test]
fn no_two_files_need_each_other() {
    let crates = ["src", "src/bin/h5frames", "bindings/c/src", "bindings/python/src"];
    for needs in crates.map(|folder| Crate::read(folder).needs()).into_iter().chain([python_needs()]) {
        assert!(needs.values().any(|needed| !needed.is_empty()));
        assert_eq!(circles(needs), Needs::new());
    }
}

#[test]
fn imports_point_down() {
    let depth = |file: &str| {
        LAYERS.iter().position(|layer| Path::new(file).starts_with(layer)).unwrap_or(LAYERS.len())
    };
    let needs = Crate::read("src").needs();
    assert!(needs["engine/job"].contains("request/plan"), "a re-export is followed to its file");
    for (file, needed) in needs.iter().filter(|(file, _)| !matches!(file.as_str(), "" | "hdf5")) {
        for other in needed {
            assert!(depth(other) >= depth(file), "{file} imports {other}");
        }
    }
}
