//! The form in which a log carries donated code: one statement a line. Its control flow is
//! structured and it has neither phis nor pointers, so one pass can tell that it is well formed.
//!
//! ```text
//! v1 array4<i32> = private array4<i32>:3,1
//! v2 i32 = function
//! v3 i32 = param
//! v4 bool = SLessThan v3 i32:4
//! if v4
//! store v1 v3 i32:7
//! end
//! v5 i32 = load v1 2
//! return v5
//! end
//! ```
//!
//! A function comes after those that it calls. One that reaches its `end` returns zero.

use std::fmt;

use spvfuzz_ir::{Constant, Type};

use super::operators::Operator;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Word {
    /// A global variable. Like `Var`, it starts as its constant, or else as zero.
    Private,
    Function,
    Param,
    /// A parameter that is a variable of the caller.
    Inout,
    Var,
    /// Takes a variable and indices.
    Load,
    /// Takes a variable, indices and a value.
    Store,
    Call,
    If,
    Else,
    Loop,
    Continuing,
    /// Ends a loop, which goes round again if the condition holds.
    While,
    Until,
    Switch,
    /// Cases do not fall through.
    Case,
    Default,
    End,
    /// Leaves the innermost loop.
    Break,
    Continue,
    /// Leaves the innermost switch.
    Leave,
    Return,
    /// Discards where that is allowed, and else returns.
    Kill,
    Compute(&'static Operator),
}

const KEYWORDS: [(&str, Word); 23] = [
    ("private", Word::Private),
    ("function", Word::Function),
    ("param", Word::Param),
    ("inout", Word::Inout),
    ("var", Word::Var),
    ("load", Word::Load),
    ("store", Word::Store),
    ("call", Word::Call),
    ("if", Word::If),
    ("else", Word::Else),
    ("loop", Word::Loop),
    ("continuing", Word::Continuing),
    ("while", Word::While),
    ("until", Word::Until),
    ("switch", Word::Switch),
    ("case", Word::Case),
    ("default", Word::Default),
    ("end", Word::End),
    ("break", Word::Break),
    ("continue", Word::Continue),
    ("leave", Word::Leave),
    ("return", Word::Return),
    ("kill", Word::Kill),
];

impl Word {
    pub fn opens(self) -> bool {
        matches!(self, Self::Function | Self::If | Self::Loop | Self::Switch)
    }

    /// Whether it starts another part of the construct that it is in.
    pub fn divides(self) -> bool {
        matches!(self, Self::Else | Self::Continuing | Self::Case | Self::Default)
    }

    pub fn closes(self) -> bool {
        matches!(self, Self::End | Self::While | Self::Until)
    }

    pub fn jumps(self) -> bool {
        matches!(self, Self::Break | Self::Continue | Self::Leave | Self::Return | Self::Kill)
    }

    pub fn is_parameter(self) -> bool {
        matches!(self, Self::Param | Self::Inout)
    }

    pub fn is_variable(self) -> bool {
        matches!(self, Self::Private | Self::Var | Self::Inout)
    }

    pub fn is_value(self) -> bool {
        matches!(self, Self::Param | Self::Load | Self::Call | Self::Compute(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Arg {
    Name(u32),
    Literal(u32),
    Constant(Constant),
}

impl Arg {
    pub fn zero(ty: Type) -> Self {
        Self::Constant(Constant { ty, bits: vec![0] })
    }

    pub fn name(&self) -> Option<u32> {
        if let Self::Name(name) = self { Some(*name) } else { None }
    }

    pub fn literal(&self) -> Option<u32> {
        if let Self::Literal(number) = self { Some(*number) } else { None }
    }

    fn parse(token: &str) -> Option<Self> {
        let number = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        };
        Some(match token.split_once(':') {
            Some((ty, bits)) => Self::Constant(Constant {
                ty: ty.parse().ok()?,
                bits: bits.split(',').map(number).collect::<Option<_>>()?,
            }),
            None => parse_name(token).map(Self::Name).or(token.parse().ok().map(Self::Literal))?,
        })
    }
}

fn parse_name(token: &str) -> Option<u32> {
    token.strip_prefix('v')?.parse().ok()
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Line {
    pub name: Option<u32>,
    /// Of its value, its variable or its function's result.
    pub ty: Option<Type>,
    pub word: Word,
    pub args: Vec<Arg>,
}

impl Line {
    pub fn statement(word: Word, args: impl IntoIterator<Item = Arg>) -> Self {
        Self { name: None, ty: None, word, args: args.into_iter().collect() }
    }

    fn parse(text: &str) -> Option<Self> {
        // A type that is named by an id belongs to one module.
        (!text.contains('%')).then_some(())?;
        let (head, rest) = text.split_once('=').unwrap_or(("", text));
        let (mut head, mut rest) = (head.split_whitespace(), rest.split_whitespace());
        let name = head.next().map_or(Some(None), |token| parse_name(token).map(Some))?;
        let ty = head.next().map(str::parse).transpose().ok()?;
        let word = rest.next().filter(|_| head.next().is_none())?;
        let keyword = KEYWORDS.iter().find(|each| each.0 == word).map(|each| each.1);
        let word = keyword.or_else(|| Operator::named(word).map(Word::Compute))?;
        Some(Self { name, ty, word, args: rest.map(Arg::parse).collect::<Option<_>>()? })
    }
}

pub(super) fn parse(code: &[String]) -> Option<Vec<Line>> {
    code.iter().map(|text| Line::parse(text)).collect()
}

pub(super) fn print(lines: &[Line]) -> std::sync::Arc<[String]> {
    lines.iter().map(Line::to_string).collect()
}

/// The parameters of the function that starts at `index`.
pub(super) fn parameters(lines: &[Line], index: usize) -> impl Iterator<Item = &Line> {
    lines.iter().skip(index + 1).take_while(|line| line.word.is_parameter())
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name, &self.ty) {
            (Some(name), Some(ty)) => write!(f, "v{name} {ty} = ")?,
            (Some(name), None) => write!(f, "v{name} = ")?,
            (None, _) => {}
        }
        f.write_str(match self.word {
            Word::Compute(operator) => &operator.name,
            word => KEYWORDS.iter().find(|each| each.1 == word).map_or("", |each| each.0),
        })?;
        self.args.iter().try_for_each(|arg| write!(f, " {arg}"))
    }
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "v{name}"),
            Self::Literal(number) => write!(f, "{number}"),
            Self::Constant(Constant { ty, bits }) => {
                let show = |&n: &u64| if n < 1 << 12 { n.to_string() } else { format!("{n:#x}") };
                write!(f, "{ty}:{}", bits.iter().map(show).collect::<Vec<String>>().join(","))
            }
        }
    }
}
