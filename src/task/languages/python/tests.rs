//! Detection, from a commit's files to the commands of its task.

use crate::task::languages::project::tests::{commit, project};
use crate::task::languages::project::{Project, detect};
use crate::task::runners::TestCommand;

const DEPS: &str = "wfbench guest test install-python-deps ";
const PROJECT: &str = "wfbench guest test install-python-project ";

/// The arguments of the shared setup, and the test command.
fn commands(project: &Project) -> [&str; 2] {
    let shared = &project.shared_setup.as_ref().unwrap().command;
    [shared.strip_prefix(DEPS).unwrap(), project.test.as_ref().unwrap()]
}

fn env(project: &Project) -> Vec<String> {
    project.env.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

#[test]
fn test_dependencies_are_installed_at_their_locked_versions() {
    let pyproject = "[project]\nname = 'app'\ndependencies = ['attrs>=20']\n\
        optional-dependencies.fast = ['orjson']\n[build-system]\n\
        [dependency-groups]\ndev = ['rich']\nbase = ['pytest', 'App[fast]', {include-group = 'tests'}]\n\
        tests = [{include-group = 'base'}]";
    let lock = "[[package]]\nname = 'pytest'\nversion = '8.1'\n\
        dependencies = [{name = 'pluggy'}, {name = 'app'}]\n[[package]]\nname = 'pluggy'\n\
        version = '1.5'\n[[package]]\nname = 'app'\nversion = '1'";
    let project = project(&[("pyproject.toml", pyproject), ("uv.lock", lock)]);
    let installed = "'attrs>=20' orjson pytest setuptools --locked pluggy==1.5 pytest==8.1";
    assert_eq!(commands(&project), [installed, "python3 -m pytest -q"]);
    assert_eq!((project.setup.unwrap(), project.build), (format!("{PROJECT}."), None));
    assert_eq!(Vec::from_iter(project.dependencies.required), ["attrs"]);
}

#[test]
fn plain_unittest_files_need_no_setup() {
    let project = project(&[("src/a.py", ""), ("tests/test_a.py", "import unittest")]);
    assert_eq!(env(&project), ["PYTHONPATH=/workspace/src"]);
    assert_eq!(project.test.unwrap(), "python3 -m unittest discover -s tests");
    assert_eq!((project.shared_setup, project.setup), (None, None));
}

#[test]
fn settings_in_a_section_that_pytest_now_refuses_are_still_read() {
    let project = project(&[("setup.cfg", "[pytest]\ntimeout = 9"), ("test_a.py", "")]);
    assert_eq!(commands(&project), ["pytest pytest-timeout", "python3 -m pytest -q"]);
    assert_eq!(project.setup.unwrap(), "cp setup.cfg pytest.ini");
}

#[test]
fn a_hatch_script_may_name_another_that_is_called_unittest() {
    let hatch =
        "[envs.default.scripts]\nunittest = 'pytest {args:tests}'\ntest = ['lint', 'unittest']";
    let project = project(&[("setup.cfg", ""), ("hatch.toml", hatch), ("tests/test_a.py", "")]);
    assert_eq!(commands(&project), ["pytest", "python3 -m pytest -q"]);
}

#[test]
fn tox_gives_the_factors_of_one_usual_environment() {
    let tox = "[tox]\nenvlist = lint, py{39,310}-dj{42, 52,main}\n  py313-dj60\n\
        [base]\ndeps = -r{toxinidir}/requirements/ci.txt\n\
        [testenv]\ndeps =\n  dj42: Django<5\n  dj{52,60}: Django>=5.2<5.3  # LTS\n  !dj42: new\n  \
        py39-dj52: old\n  djmain: https://a.test/main.zip\n  {[base]deps}\n\
        setenv =\n  DJANGO_SETTINGS_MODULE = {env:S:tests.conf}\n  LOG={envtmpdir}/a\n\
        commands =\n  coverage run -m django test --parallel 4 \\\n    {posargs:tests}\n\
        [testenv:lint]\ndeps = rich";
    let project = project(&[
        ("tox.ini", &tox.replace('\n', "\r\n")),
        ("requirements/ci.txt", "-r more.txt\n-e .\nflake8\nsix==1 \\\n  --hash=sha256:0\n"),
        ("requirements/more.txt", "# none\n-c ci.txt\n"),
    ]);
    let installed = "'Django>=5.2,<5.3' new six==1 --locked flake8 six==1";
    assert_eq!(commands(&project), [installed, "python3 -m django test tests"]);
    assert_eq!(env(&project), ["DJANGO_SETTINGS_MODULE=tests.conf"]);
}

#[test]
fn each_tool_that_runs_tests_says_what_they_need() {
    let lists = "[project]\noptional-dependencies.x = ['a']\n\
        [dependency-groups]\ng = ['b']\ndev = ['unused']\n";
    let tox = "[env_run_base]\ndeps = ['c']\nextras = ['x']\ndependency_groups = ['g']\n\
        commands = [['pytest', '--cov', 'tests', {replace = 'posargs'}]]";
    let cfg =
        "[tox:tox]\n[testenv:unit]\ndeps = c\nextras = x\ndependency_groups = g\ncommands = pytest";
    let nox = "MORE = ['c']\n\ndef docs(s):\n  s.install('no')\n\ndef tests(s):\n  \
        s.install('-e', '.[x]', *MORE, *nox.project.dependency_groups(P, 'g'))\n  \
        # s.install('no')\n  s.run('pytest', *s.posargs)";
    let hatch = "[envs.hatch-test]\nextra-dependencies = ['c']\nfeatures = ['x']\ndependency-groups = ['g']";
    let github = "jobs:\n  test:\n    steps:\n    - run: pip install -U pip --timeout 9 '.[x]' --group g\n    \
        - run: pip install c==${{ matrix.c }} coveralls && python -m pytest";
    for recipe in [
        ("tox.toml", tox),
        ("setup.cfg", cfg),
        ("noxfile.py", nox),
        ("hatch.toml", hatch),
        (".github/workflows/ci.yml", github),
    ] {
        let project = project(&[("pyproject.toml", lists), ("tests/a.py", ""), recipe]);
        assert_eq!(commands(&project), ["a b c pytest", "python3 -m pytest -q"], "{}", recipe.0);
    }
}

#[test]
fn a_development_list_loses_its_tools_and_pytest_gets_its_plugins() {
    let pyproject = "[tool.poetry.dependencies]\npython = '^3.5'\nsix = '^0.4.1'\n\
        lxml = {version = '*', optional = true}\ntyping = {version = '~3.6', python = '<3.7'}\n\
        [tool.poetry.dev-dependencies]\nsphinx-rtd-theme = '*'\nmypy = '1'\nblack = '*'";
    let project = project(&[
        ("pyproject.toml", pyproject),
        ("pytest.ini", "[pytest]\naddopts = --cov app\nfilterwarnings =\n  error\n"),
        ("test_types.py", "from mypy import api"),
    ]);
    assert_eq!(
        commands(&project),
        [
            r"mypy==1 pytest pytest-cov 'six>=0.4.1,<0.5' 'typing>=3.6,<3.7; python_version < '\''3.7'\'''",
            "python3 -m pytest -q --no-cov -Wdefault::pytest.PytestDeprecationWarning"
        ]
    );
}

#[test]
fn an_old_extension_gets_the_tools_and_the_version_of_its_day() {
    let setup = "BASE = ['six',  # it's small\n]\nEXTRAS = {'testing': ['pytest'] + BASE, 'doc': ['no']}\n\
        setup(name='A_b', install_requires=BASE, extras_require=EXTRAS, ext_modules=[e],\n  \
        setup_requires=['setuptools_scm'])";
    let mut commit = commit(&[("setup.py", setup), ("a.c", ""), ("requirements.txt", "a-b\n")]);
    (commit.day, commit.release) = (Some("2023-01-31".into()), Some("py3-v1.4.2rc1".into()));
    let project = detect(&commit, None, &[]).unwrap();
    let installed = "pytest setuptools setuptools_scm six --dated 'pytest<8' 'setuptools<71'";
    assert_eq!(commands(&project)[0], installed);
    assert_eq!(
        project.build.unwrap(),
        format!("{PROJECT}'.[test,tests]' --version 1.4.2 --rebuild")
    );
}

#[test]
fn no_member_of_a_workspace_comes_from_the_index() {
    let root = "[dependency-groups]\ndev = ['pytest']\n[tool.uv.workspace]\nmembers = ['libs/*']\n\
        [tool.uv.sources]\nforked = {git = 'https://a.test/f', tag = 'v1'}\nnear = {path = 'near'}";
    let app = "[project]\nname = 'app'\ndependencies = ['Core[x]>=1', 'forked', 'near']";
    let core = "[project]\nname = 'core'\noptional-dependencies.x = ['six']\n\
        [build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'";
    let commit = commit(&[
        ("pyproject.toml", root),
        ("libs/app/pyproject.toml", app),
        ("libs/core/pyproject.toml", core),
        ("near/setup.py", ""),
    ]);
    let project = detect(&commit, Some(&"libs/app".parse().unwrap()), &[]).unwrap();
    let installed = "editables 'forked @ git+https://a.test/f@v1' hatchling pytest setuptools six";
    let shared = project.shared_setup.unwrap().command;
    assert_eq!(shared, format!("mkdir -p libs/app && cd libs/app && {DEPS}{installed}"));
    let setup = format!("cd libs/app && {PROJECT}/workspace/libs/core/ /workspace/near/");
    assert_eq!(project.setup.unwrap(), setup);
}

#[test]
fn django_is_started_as_the_project_does_and_reports_each_test() {
    let manage = "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'conf.dev')";
    let cases = [
        (("manage.py", manage), "django", "python3 manage.py test", None),
        (("web/manage.py", manage), "django", "cd web && python3 manage.py test", None),
        (("runtests.py", ""), "django", "python3 runtests.py", None),
        (("tests/settings.py", ""), "django", "python3 -m django test", Some("tests.settings")),
        (("manage.py", manage), "pytest-django", "python3 -m pytest -q", Some("conf.dev")),
    ];
    for (file, required, test, settings) in cases {
        let project = project(&[("requirements.txt", required), ("web/tests.py", ""), file]);
        assert_eq!(commands(&project)[1], test);
        assert_eq!(project.env.get("DJANGO_SETTINGS_MODULE").map(String::as_str), settings);
        assert!(TestCommand::new(test).junit.is_some(), "{test}");
    }
}
