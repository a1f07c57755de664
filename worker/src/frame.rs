//! One frame of a stack.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It is shown and stored as `library+0x1234 in function at file:line`, without the parts that are
/// not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Frame {
    /// The file name of the library or program, without its folder.
    pub library: String,
    /// The address within the library. It changes with every build.
    pub offset: Option<u64>,
    /// The demangled name, without parameters. It is never a guess: in a stripped library it is set
    /// only if the address is inside an exported function.
    pub function: Option<String>,
    /// `file:line`, if the build has debug information.
    pub place: Option<String>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.library)?;
        self.offset.iter().try_for_each(|offset| write!(f, "+{offset:#x}"))?;
        self.function.iter().try_for_each(|function| write!(f, " in {function}"))?;
        self.place.iter().try_for_each(|place| write!(f, " at {place}"))
    }
}

impl From<Frame> for String {
    fn from(frame: Frame) -> Self {
        frame.to_string()
    }
}

impl From<String> for Frame {
    /// Also reads `library!symbol`, the form of an exported function in stored findings.
    fn from(text: String) -> Self {
        fn split<'a>(text: &'a str, at: &str) -> (&'a str, Option<&'a str>) {
            text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
        }
        let (rest, place) = split(&text, " at ");
        let (rest, function) = split(rest, " in ");
        let (rest, symbol) = split(rest, "!");
        let (library, offset) = split(rest, "+0x");
        Self {
            library: library.to_owned(),
            offset: offset.and_then(|digits| u64::from_str_radix(digits, 16).ok()),
            function: function.or(symbol).map(str::to_owned),
            place: place.map(str::to_owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_frames_are_read_back() {
        for text in ["generated code", "libstdc++.so.6+0x12", "a.so+0x1f in ns::f at src/a.c:3"] {
            assert_eq!(Frame::from(text.to_owned()).to_string(), text);
        }
        let function = |text: &str| Frame::from(text.to_owned()).function;
        assert_eq!(function("a.so+0x1f in ns::f at a.c:3").as_deref(), Some("ns::f"));
        assert_eq!(function("a.so!_ZN4llvm3runEv in llvm::run").as_deref(), Some("llvm::run"));
        assert_eq!(function("a.so!vkCreateDevice").as_deref(), Some("vkCreateDevice"));
    }
}
