//! Things that a script declares, by name.

use std::collections::HashMap;

use super::lexer::{Lexer, Token};
use super::limits;
use crate::amber::Error;

pub struct Table<'a, T> {
    kind: &'static str,
    pub items: Vec<T>,
    names: HashMap<&'a str, usize>,
}

impl<'a, T> Table<'a, T> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, items: Vec::new(), names: HashMap::new() }
    }

    pub fn declare(&mut self, name: &'a str, item: T) -> Result<(), Error> {
        limits::NAMES.check(self.names.len() + 1)?;
        self.items.push(item);
        match self.names.insert(name, self.items.len() - 1) {
            Some(_) => Err(Error::bad(format!(
                "there is already a {} named {}",
                self.kind,
                Token::Word(name)
            ))),
            None => Ok(()),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    pub fn find(&self, name: &str) -> Result<usize, Error> {
        let unknown =
            || Error::bad(format!("there is no {} named {}", self.kind, Token::Word(name)));
        self.names.get(name).copied().ok_or_else(unknown)
    }

    /// The index of the thing that the next word names.
    pub fn take(&self, lexer: &mut Lexer) -> Result<usize, Error> {
        self.find(lexer.word(&format!("the name of a {}", self.kind))?)
    }
}
