//! Splits a script into tokens, on demand, since shaders and virtual files are not made of them.

use std::fmt;

use crate::Number;
use crate::amber::Error;
use crate::amber::keywords::Keyword;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    /// What stands between double quotes, with its escapes.
    Quoted(&'a str),
    Number(Number),
    EndOfLine,
    EndOfFile,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Quoted(text) => {
                write!(f, "`{}`", text.chars().take(80).collect::<String>().escape_debug())
            }
            Self::Number(Number::Int(value)) => write!(f, "`{value}`"),
            Self::Number(Number::Float(value)) => write!(f, "`{value:?}`"),
            Self::EndOfLine => f.write_str("the end of the line"),
            Self::EndOfFile => f.write_str("the end of the file"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    rest: &'a str,
    next_line: u32,
    /// The line of the last token taken.
    pub line: u32,
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\x0c' | '\0')
}

pub fn unexpected(wanted: &str, found: Token) -> Error {
    Error::bad(format!("expected {wanted}, found {found}"))
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, next_line: 1, line: 1 }
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.next_line += taken.matches('\n').count() as u32;
        self.rest = rest;
        taken
    }

    /// Skips blanks, a comment, and line ends that follow a backslash.
    fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches(is_blank);
            match self.rest.strip_prefix('\\').map(|rest| rest.trim_start_matches(is_blank)) {
                Some(rest) if rest.starts_with('\n') => {
                    self.advance(self.rest.len() - rest.len() + 1)
                }
                _ => break,
            };
        }
        if self.rest.starts_with('#') {
            self.advance(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
    }

    pub fn take(&mut self) -> Token<'a> {
        self.skip_space();
        if self.rest.is_empty() {
            return Token::EndOfFile;
        }
        self.line = self.next_line;
        if self.rest.starts_with('\n') {
            self.advance(1);
            return Token::EndOfLine;
        }
        if self.rest.starts_with('"') {
            return self.take_quoted();
        }
        if let Some((number, length)) = leading_number(self.rest) {
            self.advance(length);
            return Token::Number(number);
        }
        let ends_word = |c| is_blank(c) || matches!(c, '\n' | ',' | '(' | ')');
        match self.advance(self.rest.find(ends_word).unwrap_or(self.rest.len()).max(1)) {
            word if word.eq_ignore_ascii_case("nan") => Token::Number(Number::Float(f64::NAN)),
            word => Token::Word(word),
        }
    }

    fn take_quoted(&mut self) -> Token<'a> {
        self.advance(1);
        let mut is_escaped = false;
        let end = self.rest.find(|c| {
            let closes = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            closes
        });
        let text = self.advance(end.unwrap_or(self.rest.len()));
        self.advance(usize::from(end.is_some()));
        Token::Quoted(text)
    }

    pub fn peek(&self) -> Token<'a> {
        { *self }.take()
    }

    pub fn take_past_line_ends(&mut self) -> Token<'a> {
        loop {
            match self.take() {
                Token::EndOfLine => {}
                token => return token,
            }
        }
    }

    /// Takes the next token if it is `word`.
    pub fn accept(&mut self, word: &str) -> bool {
        self.peek() == Token::Word(word) && self.take() == Token::Word(word)
    }

    pub fn require(&mut self, word: &str) -> Result<(), Error> {
        if self.accept(word) { Ok(()) } else { Err(unexpected(word, self.take())) }
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.peek(), Token::EndOfLine | Token::EndOfFile)
    }

    pub fn end_line(&mut self) -> Result<(), Error> {
        match self.take() {
            Token::EndOfLine | Token::EndOfFile => Ok(()),
            token => Err(unexpected("the end of the line", token)),
        }
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str, Error> {
        match self.take() {
            Token::Word(word) => Ok(word),
            token => Err(unexpected(what, token)),
        }
    }

    /// The next word of this line, if there is more to it.
    pub fn option(&mut self) -> Result<Option<&'a str>, Error> {
        if self.at_line_end() { Ok(None) } else { self.word("an option").map(Some) }
    }

    /// The next word of a block, on any line, or `None` at its `END`.
    pub fn block_word(&mut self) -> Result<Option<&'a str>, Error> {
        match self.take_past_line_ends() {
            Token::Word("END") => Ok(None),
            Token::Word(word) => Ok(Some(word)),
            token => Err(unexpected("a keyword or END", token)),
        }
    }

    pub fn keyword<T: Keyword>(&mut self) -> Result<T, Error> {
        let token = self.take();
        let value = if let Token::Word(word) = token { T::from_word(word) } else { None };
        value.ok_or_else(|| {
            let words: Vec<_> = T::WORDS.iter().map(|&(word, _)| word).collect();
            unexpected(&format!("one of {}", words.join(", ")), token)
        })
    }

    /// A word, or any text in double quotes.
    pub fn text(&mut self, what: &str) -> Result<String, Error> {
        match self.take() {
            Token::Word(word) => Ok(word.to_owned()),
            Token::Quoted(text) => Ok(unescape(text)),
            token => Err(unexpected(what, token)),
        }
    }

    pub fn at_number(&self) -> bool {
        matches!(self.peek(), Token::Number(_))
    }

    pub fn number(&mut self) -> Result<Number, Error> {
        match self.take() {
            Token::Number(number) => Ok(number),
            token => Err(unexpected("a number", token)),
        }
    }

    pub fn float(&mut self) -> Result<f32, Error> {
        let value = self.number()?.to_f64() as f32;
        if value.is_finite() { Ok(value) } else { Err(Error::bad("expected a finite number")) }
    }

    pub fn int<T: TryFrom<i128>>(&mut self) -> Result<T, Error> {
        match self.take() {
            Token::Number(Number::Int(value)) => {
                T::try_from(value).map_err(|_| Error::bad(format!("{value} is out of range here")))
            }
            token => Err(unexpected("an integer", token)),
        }
    }

    pub fn positive(&mut self) -> Result<u32, Error> {
        Some(self.int()?)
            .filter(|&n| n > 0)
            .ok_or_else(|| Error::bad("expected 1 or more, found 0"))
    }

    /// The integer after `word`, if that comes next.
    pub fn int_after<T: TryFrom<i128>>(&mut self, word: &str) -> Result<Option<T>, Error> {
        self.accept(word).then(|| self.int()).transpose()
    }

    /// The text from the next line up to an `END` that closes its line, and the text's first line.
    pub fn text_until_end(&mut self) -> Result<(&'a str, u32), Error> {
        self.end_line()?;
        let (text, first_line) = (self.rest, self.next_line);
        let closes = |&start: &usize| {
            let after = text[start + "END".len()..].trim_start_matches(is_blank);
            (after.is_empty() || after.starts_with(['\n', '#']))
                && !text[..start].ends_with(|c: char| c.is_ascii_uppercase() || c == '_')
        };
        let end = text.match_indices("END").map(|(start, _)| start).find(closes);
        let body = self.advance(end.ok_or_else(|| Error::bad("this has no END"))?);
        self.take();
        Ok((body, first_line))
    }
}

/// The number that the text starts with, and its length. What follows it is another token.
fn leading_number(text: &str) -> Option<(Number, usize)> {
    let run =
        |from: usize, class: fn(&u8) -> bool| from + text[from..].bytes().take_while(class).count();
    let digits = |from| run(from, u8::is_ascii_digit);
    if text.starts_with("0x") {
        let end = run(2, u8::is_ascii_hexdigit);
        return Some((Number::Int(u64::from_str_radix(&text[2..end], 16).ok()?.into()), end));
    }
    let whole = digits(usize::from(text.starts_with('-')));
    let mut end = if text[whole..].starts_with('.') { digits(whole + 1) } else { whole };
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(exponent) > exponent {
            end = digits(exponent);
        }
    }
    let integer = text[..end].parse().ok().filter(|n: &i128| n.unsigned_abs() <= u64::MAX.into());
    Some((integer.map(Number::Int).or_else(|| text[..end].parse().ok().map(Number::Float))?, end))
}

fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    let unescaped = std::iter::from_fn(|| match chars.next()? {
        '\\' => chars.next().map(|c| {
            let control = "abtnvfr".find(c).map(|index| char::from(7 + index as u8));
            control.unwrap_or(c)
        }),
        plain => Some(plain),
    });
    unescaped.collect()
}
