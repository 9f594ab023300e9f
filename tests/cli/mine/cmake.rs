//! A CMake project, with the real CMake, CTest and compiler.

use super::History;

const PROJECT: &str = "cmake_minimum_required(VERSION 3.16)\nproject(calc C)\n\
    add_compile_options(-Wall -Werror)\nadd_library(calc calc.c)\noption(CALC_TESTS \"\" OFF)\n\
    if(CALC_TESTS)\n  enable_testing()\n  add_test(NAME gone COMMAND absent)\n\
    add_executable(old tests/old.c)\n  target_link_libraries(old calc)\n  add_test(old old)\nendif()\n";
/// The commit removes this test, and the function that the test calls.
const OBSOLETE: &str =
    "add_executable(obsolete tests/obsolete.c)\ntarget_link_libraries(obsolete calc)\nendif()";

#[test]
fn a_right_fix_passes_without_knowing_how_the_hidden_test_is_registered() {
    // The unused variable stands for a warning that only a newer compiler gives.
    let twice = "int twice(int n) { int unused; return 2 * n; }\n";
    let half = "int half(int n) { return n / 2; }";
    let history = History::new(&[
        ("CMakeLists.txt", &PROJECT.replace("endif()", OBSOLETE)),
        ("tests/obsolete.c", "int legacy(void); int main(void) { return legacy(); }\n"),
        ("calc.c", &format!("{twice}int legacy(void) {{ return 0; }}\n")),
        ("tests/old.c", "int twice(int); int main(void) { return twice(2) != 4; }\n"),
    ]);
    let registered = "add_executable(secret tests/secret.c)\ntarget_link_libraries(secret calc)\n\
                      add_test(halves secret)\nendif()";
    history.commit(
        "Add a function that halves a whole number, and rounds an odd one down towards zero",
        &[
            ("CMakeLists.txt", &PROJECT.replace("endif()", registered)),
            ("tests/obsolete.c", ""),
            ("calc.c", &format!("{twice}{half}\n")),
            ("tests/secret.c", "int half(int); int main(void) { return half(5) != 2; }\n"),
        ],
    );
    history.mine("").exits(0);
    assert_eq!(history.must_pass(), [["halves", "old"]]);
    assert!(history.suite().contains("`int half(int n)`"), "{}", history.suite());

    let right = format!(
        "echo '{half}' > half.c; sed -i 's/calc.c)/calc.c half.c)/' CMakeLists.txt; \
         echo 'int main(void) {{}}' > tests/own.c; \
         echo 'add_executable(secret tests/own.c)' >> CMakeLists.txt"
    );
    let agents = [
        ("right", right.as_str()),
        ("stale", "echo 'not C' >> calc.c"),
        ("registers", "echo 'add_test(halves true)' >> CMakeLists.txt"),
    ];
    assert_eq!(history.solved_by(&agents), ["right"]);
}
