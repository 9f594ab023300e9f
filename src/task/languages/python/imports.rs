//! Where Python looks for modules.
//!
//! A patch could use the search order to replace a runner or a test. A wrong install could hide the
//! patch from the tests.

use std::path::Path;

use crate::model::RelPath;
use crate::task::languages::{ProjectInstall, extension, file_name};

const RUNNER_MODULES: [&str; 7] =
    ["pytest", "_pytest", "pluggy", "iniconfig", "unittest", "django", "pytest_django"];

/// Modules that the runners import. Python searches the working folder first, so a new module
/// there would replace the real one.
const IMPORTED_BY_RUNNERS: &str = "\
    __future__ argparse ast atexit attr attrs bdb bisect calendar cmd code codeop collections \
    colorama contextlib copy coverage csv dataclasses datetime decimal difflib dis doctest email \
    enum exceptiongroup faulthandler fnmatch functools getopt gettext glob heapq importlib \
    inspect ipaddress json keyword linecache locale logging numbers opcode operator packaging \
    pathlib pdb pkgutil platform pprint py pygments random re readline reprlib runpy select \
    selectors shlex shutil signal socket string struct subprocess sysconfig tempfile textwrap \
    threading token tokenize tomli tomllib traceback types typing typing_extensions urllib uuid \
    warnings weakref xdist xml zipfile";

pub const PROJECT_INSTALL: ProjectInstall = ProjectInstall {
    package_paths: |name| {
        let in_folder =
            |folder| [format!("{folder}{name}.py"), format!("{folder}{name}/__init__.py")];
        ["", "src/", "lib/"].into_iter().flat_map(in_folder).collect()
    },
    import_hint: "run the tests with `python -m pytest`, or add `pip install -e .` to setup",
    installs_copy,
    copy_hint: "setup installs a copy of the project, and a patch does not change that copy. \
                Make the install editable (`pip install -e .`)",
    failing_source: |message| format!("raise Exception('{message}')"),
};

fn installs_copy(setup: &str) -> bool {
    setup.split(['&', ';', '\n']).any(|command| {
        let has = |wanted: fn(&str) -> bool| {
            command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).any(wanted)
        };
        has(|word| word == "install")
            && has(|word| word == "." || word.starts_with(".["))
            && !has(|word| word == "-e" || word == "--editable")
    })
}

pub fn shadows_runner(path: &RelPath, command: &str) -> bool {
    let (mut module, mut folder) = (module_name(file_name(path)), path.parent().unwrap_or(path));
    // A folder without this file loses to the real package, wherever that is.
    if module == "__init__" {
        (module, folder) = (file_name(folder), folder.parent().unwrap_or(folder));
    }
    let is_top = folder.as_os_str().is_empty();
    let is_searched = is_top || folder == Path::new("src") || folder.ends_with("bin");
    let runs_python = command.contains("py") || command.contains("unittest");
    is_searched && RUNNER_MODULES.contains(&module)
        || is_top && runs_python && IMPORTED_BY_RUNNERS.split(' ').any(|it| it == module)
}

/// Python imports the package `test_a/` in preference to the file `test_a.py`.
pub fn shadows_test(path: &RelPath, test: &RelPath) -> bool {
    extension(test) == "py" && *path.as_ref() == test.with_extension("").join("__init__.py")
}

/// The name under which a source file, a compiled extension or a link to a folder is imported.
fn module_name(file_name: &str) -> &str {
    let compiled = || file_name.strip_suffix(".so")?.split('.').next();
    file_name.strip_suffix(".py").or_else(compiled).unwrap_or(file_name)
}
