//! What a compiler said of a failure, without what differs between two hits of one bug.

const MAX_MESSAGE_CHARS: usize = 160;
/// How a line says why a compiler died. The first few are all that the first release knew.
const MARKS: [&str; 14] = [
    "assert",
    "unreachable",
    "abort:",
    "fatal",
    "panicked",
    "llvm error",
    "what():",
    "error:",
    "unhandled",
    "unimplemented",
    "unsupported",
    "unexpected",
    "unknown ",
    "invalid ",
];
const RELEASED_MARKS: usize = 8;

/// Stored `--known` lists hold signatures in the wording of the first release.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wording {
    Current,
    Released,
}

/// A panic's message is on the line after its place.
pub fn panic(log: &str) -> Option<&str> {
    log.lines().skip_while(|line| !line.contains("panicked at")).nth(1)
}

/// The last line of a crashed program's output that says why.
pub fn reason(log: &str, wording: Wording) -> Option<&str> {
    /// More lines than this with one mark are a dump of the shader.
    const MOST_LINES: usize = 16;
    let is_current = wording == Wording::Current;
    let has = |line: &str, mark: &str| match wording {
        Wording::Current => normalize(line, wording).to_lowercase().contains(mark),
        Wording::Released => line.to_lowercase().contains(mark),
    };
    let last_with = |marks: &[&str]| {
        let is_reason =
            |mark: &&&str| log.lines().filter(|line| has(line, mark)).count() <= MOST_LINES;
        let marks = Vec::from_iter(marks.iter().filter(is_reason));
        log.lines().rfind(|line| marks.iter().any(|mark| has(line, mark)))
    };
    let (sure, likely) = MARKS.split_at(RELEASED_MARKS);
    let said = panic(log).filter(|line| is_current && !line.starts_with("note:"));
    said.or_else(|| last_with(sure)).or_else(|| last_with(likely).filter(|_| is_current))
}

fn is_file_name(word: &str) -> bool {
    let path =
        word.split(':').next().unwrap_or(word).trim_matches(|it: char| "'\"`(),.".contains(it));
    let has_extension = path.rsplit_once('.').is_some_and(|(stem, extension)| {
        stem.len() > 1
            && (1..=6).contains(&extension.len())
            && extension.bytes().all(|letter| letter.is_ascii_lowercase())
    });
    has_extension || (path.contains('/') && path.len() > 1)
}

/// Drops numbers, ids, files, and a quoted instruction.
pub fn normalize(message: &str, wording: Wording) -> String {
    let mut words: Vec<String> = Vec::new();
    let all: Vec<&str> = message.split_whitespace().collect();
    let is_instruction = |at: usize| all[at].starts_with('%') && all.get(at + 1) == Some(&"=");
    for word in (0..all.len()).take_while(|&at| at == 0 || !is_instruction(at)).map(|at| all[at]) {
        let is_file = wording == Wording::Current && is_file_name(word);
        let word = word.rsplit('/').next().unwrap_or(word);
        let is_value = is_file || word.contains('%') || word.contains("0x");
        let mut plain = String::new();
        for letter in
            (if is_value { "#" } else { word }).chars().filter(|letter| !letter.is_control())
        {
            let is_in_name = plain.ends_with(|last: char| last.is_alphanumeric() || last == '_');
            match letter.is_ascii_digit() && !is_in_name {
                true if plain.ends_with('#') => {}
                true => plain.push('#'),
                false => plain.push(letter),
            }
        }
        words.push(plain);
    }
    words.dedup();
    // A semicolon parts the fields of a signature.
    let text = words.join(" ");
    let text = if wording == Wording::Current { text.replace(';', ",") } else { text };
    text.chars().take(MAX_MESSAGE_CHARS).collect::<String>().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_validator_message_loses_its_ids_and_its_instruction() {
        let message =
            "ID '12[%x]' does not dominate its use in block '9[%9]' %14 = OpIAdd %int %x %y";
        assert_eq!(
            normalize(message, Wording::Current),
            "ID # does not dominate its use in block #"
        );
    }

    #[test]
    fn the_name_of_a_file_is_no_reason_and_no_part_of_one() {
        assert_eq!(reason("reading /tmp/assert/fatal.spv", Wording::Current), None);
        let said = normalize("fatal: 'a_x8q.spv': out of slots in /tmp/tmpab12", Wording::Current);
        assert_eq!(said, "fatal: # out of slots in #");
    }
}
