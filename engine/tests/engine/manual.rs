use spvfuzz_engine::{Kind, kinds};

use crate::in_repository;

const HEADER: &str = "| family | kinds |\n| --- | --- |\n";

/// With `UPDATE_DOCS=1` this writes the table instead.
#[test]
fn the_table_of_kinds_is_in_step_with_the_code() {
    let mut kinds = kinds().to_vec();
    kinds.sort_by_key(|kind| kind.family());
    let row = |family: &[&Kind]| {
        let names: Vec<String> = family.iter().map(|kind| format!("`{}`", kind.name())).collect();
        format!("| {} | {} |\n", family[0].family().replace('_', " "), names.join(", "))
    };
    let table: String = kinds.chunk_by(|a, b| a.family() == b.family()).map(row).collect();
    let path = in_repository("docs/transformations.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (introduction, written) = page.split_once(HEADER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, format!("{introduction}{HEADER}{table}")).unwrap();
    }
    assert_eq!(written, table, "run this test with UPDATE_DOCS=1");
}
