//! The statements in a bundle's Turtle files.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oxrdf::Term;
use oxttl::TurtleParser;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::uris::{rdf, rdfs};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A URI, or the name of a blank node, which starts with `_:`.
    Resource(String),
    /// The text, and the URI of its type.
    Literal(String, String),
}

impl Node {
    pub fn text(&self) -> &str {
        let (Self::Resource(text) | Self::Literal(text, _)) = self;
        text
    }

    pub fn number(&self) -> Option<f64> {
        match self.text() {
            "true" => Some(1.0),
            "false" => Some(0.0),
            text => text.parse().ok(),
        }
    }

    /// The file that a `file:` URI names.
    pub fn path(&self) -> Option<PathBuf> {
        let Self::Resource(uri) = self else { return None };
        let path = percent_decode_str(uri.strip_prefix("file://")?);
        Some(OsString::from_vec(path.collect()).into())
    }
}

#[derive(Default)]
pub struct Graph {
    /// Each subject's predicates and objects, in the order in which they were read.
    statements: HashMap<String, Vec<(String, Node)>>,
    /// Each subject with one of its types.
    typed: Vec<(String, String)>,
    files: HashSet<PathBuf>,
}

impl Graph {
    /// Adds a file, unless it is there already. Its path must be absolute.
    pub fn read(&mut self, file: &Path) -> Result<()> {
        if !self.files.insert(file.into()) {
            return Ok(());
        }
        let mut read = || {
            let bytes = std::fs::read(file)?;
            let base = format!("file://{}", percent_encode(file.as_os_str().as_bytes(), ESCAPED));
            // Real bundles have spaces in their URIs, and hosts accept them.
            let parser = TurtleParser::new().lenient().with_base_iri(base)?;
            for triple in
                parser.for_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
            {
                let triple = triple?;
                let (subject, object) =
                    (self.node(triple.subject.into()), self.node(triple.object));
                let (subject, predicate) =
                    (subject.text().to_owned(), triple.predicate.into_string());
                if predicate == rdf::TYPE {
                    self.typed.push((subject.clone(), object.text().into()));
                }
                self.statements.entry(subject).or_default().push((predicate, object));
            }
            anyhow::Ok(())
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    fn node(&self, term: Term) -> Node {
        match term {
            Term::NamedNode(node) => Node::Resource(node.into_string()),
            // A blank node's label holds only within its file.
            Term::BlankNode(node) => {
                Node::Resource(format!("_:{}.{}", self.files.len(), node.as_str()))
            }
            Term::Literal(it) => Node::Literal(it.value().into(), it.datatype().as_str().into()),
        }
    }

    /// Reads the files that are said to tell more about `subject`.
    pub fn read_about(&mut self, subject: &str) -> Result<()> {
        let files = Vec::from_iter(self.all(subject, rdfs::SEE_ALSO).filter_map(Node::path));
        let mut files = files.iter().filter(|it| it.extension().is_some_and(|it| it == "ttl"));
        files.try_for_each(|file| self.read(file))
    }

    /// Makes all that is said of `prototype` hold for `subject` too.
    pub fn inherit(&mut self, subject: &str, prototype: &str) {
        let inherited = Vec::from(self.about(prototype));
        self.statements.entry(subject.into()).or_default().extend(inherited);
    }

    pub fn about(&self, subject: &str) -> &[(String, Node)] {
        self.statements.get(subject).map_or(&[], Vec::as_slice)
    }

    pub fn all<'a>(
        &'a self,
        subject: &str,
        predicate: &'a str,
    ) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.about(subject).iter().filter(move |it| it.0 == predicate).map(|it| &it.1)
    }

    pub fn text<'a>(&'a self, subject: &str, predicate: &'a str) -> Option<&'a str> {
        self.all(subject, predicate).next().map(Node::text)
    }

    pub fn number(&self, subject: &str, predicate: &str) -> Option<f64> {
        self.all(subject, predicate).find_map(Node::number)
    }

    pub fn says(&self, subject: &str, predicate: &str, object: &str) -> bool {
        self.all(subject, predicate).any(|node| node.text() == object)
    }

    /// Each subject of this type once, in the order in which they were read.
    pub fn instances(&self, kind: &str) -> Vec<String> {
        let subjects = self.typed.iter().filter(|it| it.1 == kind).map(|it| it.0.clone());
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(subjects))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_uris_lead_back_to_files_in_a_folder_with_any_name() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("my #1 ünïcode%20.lv2");
        std::fs::create_dir(&folder).unwrap();
        let manifest = format!(
            "\u{feff}<urn:a> <{}> <more.ttl> ;\r\n <urn:p> _:x . _:x <urn:n> 1 .",
            rdfs::SEE_ALSO
        );
        std::fs::write(folder.join("manifest.ttl"), manifest).unwrap();
        std::fs::write(folder.join("more.ttl"), "<urn:a> <urn:p> _:x . _:x <urn:n> 2.5 .").unwrap();
        let mut graph = Graph::default();
        graph.read(&folder.join("manifest.ttl")).unwrap();
        graph.read_about("urn:a").unwrap();
        let numbers = graph.all("urn:a", "urn:p").map(|it| graph.number(it.text(), "urn:n"));
        assert_eq!(Vec::from_iter(numbers), [Some(1.0), Some(2.5)]);
    }
}
