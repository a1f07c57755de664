//! Expressions over a row of inputs.

use std::fmt;

use spvfuzz_reference::value::{Number, Scalar};

/// A scalar, vector or matrix type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub number: Number,
    pub rows: usize,
    pub columns: usize,
}

impl Type {
    pub fn scalar(number: Number) -> Self {
        Self { number, rows: 1, columns: 1 }
    }

    /// Reads `b`, `i`, `u` or `f`, an optional width, and then `*rows` and `*columns`.
    pub fn parse(text: &str, width: u32) -> Self {
        let mut parts = text[1..].split('*');
        let width = parts.next().and_then(|own| own.parse().ok()).unwrap_or(width);
        let mut count = || parts.next().map_or(1, |count| count.parse().expect("a count"));
        let number = match &text[..1] {
            "b" => Number::Bool,
            "f" => Number::Float { width },
            letter => Number::Int { width, signed: letter == "i" },
        };
        Self { number, rows: count(), columns: count() }
    }

    /// The type of a part, and how many there are. `None` for a scalar.
    pub fn parts(self) -> Option<(Self, usize)> {
        match self {
            Self { rows: 1, .. } => None,
            Self { columns: 1, .. } => Some((Self::scalar(self.number), self.rows)),
            _ => Some((Self { columns: 1, ..self }, self.columns)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// The row's input of this type and index.
    Input(Number, usize),
    Constant(Number, u64),
    /// An opcode or a GLSL.std.450 name, then any literal operand. Two types make a struct.
    Apply {
        name: String,
        types: Vec<Type>,
        operands: Vec<Self>,
    },
}

impl Expression {
    pub fn apply(name: &str, ty: Type, operands: Vec<Self>) -> Self {
        Self::Apply { name: name.to_owned(), types: vec![ty], operands }
    }

    /// The same with each input replaced, where `value` gives bits for it.
    pub fn with_constants(&self, value: &mut impl FnMut(Number, usize) -> Option<u64>) -> Self {
        match self {
            &Self::Input(number, index) => {
                value(number, index).map_or(self.clone(), |bits| Self::Constant(number, bits))
            }
            Self::Constant(..) => self.clone(),
            Self::Apply { name, types, operands } => Self::Apply {
                name: name.clone(),
                types: types.clone(),
                operands: operands.iter().map(|operand| operand.with_constants(value)).collect(),
            },
        }
    }

    /// It and all that is in it, outermost first.
    pub fn nodes(&self) -> Vec<&Self> {
        let mut nodes = vec![self];
        if let Self::Apply { operands, .. } = self {
            nodes.extend(operands.iter().flat_map(Self::nodes));
        }
        nodes
    }

    pub fn types(&self) -> Vec<Type> {
        match self {
            Self::Input(number, _) | Self::Constant(number, _) => vec![Type::scalar(*number)],
            Self::Apply { types, .. } => types.clone(),
        }
    }

    pub fn operand_types(&self) -> impl Iterator<Item = Type> {
        let operands = if let Self::Apply { operands, .. } = self { &operands[..] } else { &[] };
        operands.iter().flat_map(Self::types)
    }

    /// The type of each scalar of its result.
    pub fn result_numbers(&self) -> Vec<Number> {
        self.types().into_iter().flat_map(|ty| vec![ty.number; ty.rows * ty.columns]).collect()
    }

    /// The type of every value in it.
    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        self.nodes().into_iter().flat_map(Self::types).map(|ty| ty.number)
    }
}

pub fn type_name(number: Number) -> String {
    match number {
        Number::Bool => "bool".to_owned(),
        Number::Int { width, signed } => format!("{}{width}", if signed { 'i' } else { 'u' }),
        Number::Float { width } => format!("f{width}"),
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(number, index) => write!(f, "{}[{index}]", type_name(*number)),
            Self::Constant(number, bits) => Scalar::exact(*bits).display(*number).fmt(f),
            Self::Apply { name, operands, .. } => {
                let operands: Vec<_> = operands.iter().map(Self::to_string).collect();
                write!(
                    f,
                    "{}({})",
                    name.trim_start_matches("OpCompositeConstruct"),
                    operands.join(", ")
                )
            }
        }
    }
}
