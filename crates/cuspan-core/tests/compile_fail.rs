//! Misuses that the types rule out. `TRYBUILD=overwrite` renews the expected errors.

#[test]
fn misuses_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}

#[test]
#[cfg(feature = "macros")]
fn wrong_declarations_and_calls_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/declared/*.rs");
}
