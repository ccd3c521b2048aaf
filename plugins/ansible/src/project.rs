//! The project's files, each parsed at most once in a call.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;

use jinja::Layer;
use jinja::yaml::{self, Node};
use watches::Files;

pub const EXTENSIONS: [&str; 4] = [".yml", ".yaml", ".json", ""];

pub struct Project {
    pub files: Box<dyn Files>,
    parsed: RefCell<BTreeMap<String, Rc<File>>>,
}

pub struct File {
    pub path: String,
    pub root: Node,
}

impl Project {
    pub fn new(files: impl Files + 'static) -> Self {
        Self { files: Box::new(files), parsed: RefCell::default() }
    }

    pub fn text(&self, path: &str) -> Result<String, String> {
        let content = self.files.read(path).ok_or_else(|| format!("the project has no file {path}"))?;
        String::from_utf8(content).map_err(|_| format!("{path} is not UTF-8 text"))
    }

    pub fn load(&self, path: &str) -> Result<Rc<File>, String> {
        if let Some(file) = self.parsed.borrow().get(path) {
            return Ok(file.clone());
        }
        let root =
            yaml::load(&self.text(path)?).map_err(|error| format!("{path}:{}: {error}", error.line.unwrap_or(1)))?;
        let file = Rc::new(File { path: path.into(), root });
        self.parsed.borrow_mut().insert(path.into(), file.clone());
        Ok(file)
    }

    /// The file of this name, which may lack its extension.
    pub fn load_if_present(&self, stem: &str) -> Result<Option<Rc<File>>, String> {
        let mut paths = EXTENSIONS.iter().map(|extension| format!("{stem}{extension}"));
        paths.find(|path| self.files.read(path).is_some()).map(|path| self.load(&path)).transpose()
    }

    /// The file of this name, or the files in the folder of this name.
    pub fn load_all(&self, stem: &str) -> Result<Vec<Rc<File>>, String> {
        match self.load_if_present(stem)? {
            Some(file) => Ok(vec![file]),
            None => self.files.list(stem).iter().filter(|path| is_yaml(path)).map(|path| self.load(path)).collect(),
        }
    }

    /// The first of these folders that has the file or folder.
    pub fn find<'a>(&self, folders: impl IntoIterator<Item = &'a str>, name: &str) -> Option<String> {
        if name.starts_with(['/', '~', '$']) {
            return watches::locate(&*self.files, name);
        }
        folders.into_iter().find_map(|folder| watches::locate(&*self.files, &format!("./{folder}/{name}")))
    }
}

impl File {
    pub fn folder(&self) -> &str {
        folder_of(&self.path)
    }

    pub fn error(&self, node: &Node, message: impl Display) -> String {
        format!("{}:{}: {message}", self.path, node.line)
    }

    /// The items of a list that may be empty or absent.
    pub fn list<'a>(&self, node: Option<&'a Node>, of: &str) -> Result<&'a [Node], String> {
        match node.filter(|node| !node.is_null()) {
            Some(node) => node.as_list().ok_or_else(|| self.error(node, format!("expected a list of {of}"))),
            None => Ok(&[]),
        }
    }

    /// The variables of a map that may be empty or absent, or of a list of maps.
    pub fn variables(&self, node: Option<&Node>) -> Result<Layer, String> {
        let mut layer = Layer::default();
        for map in one_or_many(node) {
            for (name, value) in map.as_map().ok_or_else(|| self.error(map, "expected a map of variables"))? {
                layer.text(name.to_value().to_string(), value.to_value());
            }
        }
        Ok(layer)
    }
}

pub fn variables_of(files: &[Rc<File>]) -> Result<Layer, String> {
    let mut layer = Layer::default();
    for file in files {
        layer.extend(&file.variables(Some(&file.root))?);
    }
    Ok(layer)
}

/// Most keywords that take a list also take one item.
pub fn one_or_many(node: Option<&Node>) -> &[Node] {
    node.filter(|node| !node.is_null()).map_or(&[], |node| node.as_list().unwrap_or(std::slice::from_ref(node)))
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn is_yaml(path: &str) -> bool {
    EXTENSIONS[..3].iter().any(|extension| path.ends_with(extension))
}
