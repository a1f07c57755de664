//! The rules that older releases of `spirv-val` enforce more strictly than the specifications do.
//!
//! A complaint under such a rule does not show that a module is invalid, so it must not become a
//! finding. Complaints under any other rule are believed whatever the validator's age, because
//! distributions keep one release for years.

/// A release of SPIRV-Tools: the year, and its number in that year.
type Release = (u32, u32);

/// The first release that has a rule right, and a part of the complaint that earlier ones make.
/// The numbers are pull requests of KhronosGroup/SPIRV-Tools. To extend the list, read the log of
/// its `source/val` for changes that accept more Vulkan shaders.
const RELAXED_RULES: [(Release, &str); 8] = [
    // Structured control flow was checked by plain dominance, and not by structural dominance.
    ((2022, 3), " construct "),
    // 5251: an input or output may be a pointer to a physical storage buffer.
    ((2023, 4), "Invalid type to assign a location"),
    // 5852: a case may take any structured exit of its switch.
    ((2024, 4), "has invalid branch to block"),
    // 5820: `Component` may decorate an array of arrays.
    ((2024, 4), "Component decoration specified for type"),
    // 6062: a matrix takes only the locations that its columns need.
    ((2025, 2), "location assignment at location"),
    // 6023 and 6029: more types may keep their layout decorations.
    ((2025, 2), "Invalid explicit layout decorations"),
    // 6155: `CullPrimitiveEXT` may be an array.
    ((2025, 3), "CullPrimitiveEXT"),
    // 6286: a compare-exchange may release if it succeeds and acquire if it fails.
    ((2025, 4), "must not use a stronger memory order"),
];

/// Whether a validator whose `--version` starts with this line may be wrong in this complaint.
pub(super) fn may_be_too_strict(version: &str, complaint: &str) -> bool {
    release_of(version).is_some_and(|own| {
        RELAXED_RULES.iter().any(|&(fixed, words)| own < fixed && complaint.contains(words))
    })
}

/// Reads a line such as `SPIRV-Tools v2023.1 unknown hash`.
fn release_of(version: &str) -> Option<Release> {
    let mut numbers = version.split_once(" v")?.1.split(|c: char| !c.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_validator_is_doubted_and_only_under_a_rule_that_was_relaxed() {
        let relaxed = "Case construct that targets '9' has invalid branch to block '4'";
        let (old, new) = ("SPIRV-Tools v2023.1 unknown hash", "SPIRV-Tools v2024.4-dev v2024.3-9");
        assert!(may_be_too_strict(old, relaxed));
        assert!(!may_be_too_strict(new, relaxed));
        assert!(!may_be_too_strict(old, "ID '7' defined in block '5' does not dominate its use"));
    }
}
