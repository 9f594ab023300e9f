//! Python projects as they are. uv installs them from local wheels. `runners` has one for pip.

use super::History;
use crate::support::{Outcome, tools};

/// Mines on a machine that has uv, and whose only package settings are pip's.
fn mine_with_uv(history: &History) {
    let mut command = history.0.command("mine repo --out bench");
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", tools::path("uv/wheels"));
    let folders = [tools::path("uv/bin"), tools::path("bin"), "/usr/bin".into(), "/bin".into()];
    command.env("PATH", std::env::join_paths(folders).unwrap());
    Outcome::of(&mut command).exits(0).says("Mined 1 task");
}

fn installer_of(history: &History, package: &str) -> String {
    history.0.sh(&format!("find cache -ipath '*/{package}-*/INSTALLER' | xargs sort -u"))
}

#[test]
fn uv_installs_a_django_site_in_a_subfolder_and_its_runner_reports_each_test() {
    let manage = "import os, sys\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')\n\
        from django.core.management import execute_from_command_line\n\
        execute_from_command_line(sys.argv)\n";
    let tests = "from django.test import SimpleTestCase\nfrom calc import double\n\
        class T(SimpleTestCase):\n    def test_red(self): self.fail()\n    \
        def test_two(self): self.assertEqual(double(2), 4)\n";
    let history = History::new(&[
        // No such release exists, like one that no longer installs.
        ("web/requirements.txt", "Django==5.2.0.1\n"),
        ("web/manage.py", manage),
        ("web/settings.py", "SECRET_KEY = 'x'\n"),
        ("web/calc.py", "def double(n):\n    return max(n, 0) * 2\n"),
        ("web/tests.py", tests),
    ]);
    let tests = format!("{tests}    def test_minus(self): self.assertEqual(double(-2), -4)\n");
    history.commit(
        "Doubling a number below zero gives zero, where users expect twice the number they gave",
        &[("web/calc.py", "def double(n):\n    return n * 2\n"), ("web/tests.py", &tests)],
    );
    mine_with_uv(&history);
    assert_eq!(history.must_pass(), [["tests.T.test_minus", "tests.T.test_two"]]);
    assert_eq!([installer_of(&history, "django"), installer_of(&history, "pip")], ["uv", "uv"]);
}

#[test]
fn a_patch_to_a_header_rebuilds_a_c_extension() {
    let setup = "from setuptools import Extension, setup\n\
        setup(name='calc', ext_modules=[Extension('calc', ['calc.c'], extra_compile_args=['-O0'])])\n";
    let source = "#include <Python.h>\n#include \"double.h\"\n\
        static PyObject *f(PyObject *s, PyObject *n) { return PyLong_FromLong(DOUBLE(PyLong_AsLong(n))); }\n\
        static PyMethodDef methods[] = {{\"double\", f, METH_O, 0}, {0}};\n\
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, \"calc\", 0, -1, methods};\n\
        PyMODINIT_FUNC PyInit_calc(void) { return PyModule_Create(&module); }\n";
    let tests = "import unittest, calc\nclass T(unittest.TestCase):\n    \
        def test_two(self): self.assertEqual(calc.double(2), 4)\n";
    let history = History::new(&[
        ("setup.py", setup),
        ("calc.c", source),
        ("double.h", "#define DOUBLE(n) (labs(n) * 2)\n"),
        ("tests/test_calc.py", tests),
    ]);
    let tests = format!("{tests}    def test_minus(self): self.assertEqual(calc.double(-2), -4)\n");
    history.commit(
        "Doubling a number below zero loses its sign, where users expect twice the number they gave",
        &[("double.h", "#define DOUBLE(n) (n * 2)\n"), ("tests/test_calc.py", &tests)],
    );
    mine_with_uv(&history);
    assert_eq!(history.must_pass(), [["test_calc.T.test_minus", "test_calc.T.test_two"]]);
}
