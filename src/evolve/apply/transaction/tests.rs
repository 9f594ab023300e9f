use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::{Signal, getpid, kill_process};
use tempfile::TempDir;

use super::*;
use crate::model::Entry;
use crate::sys::safe_fs::{Kind, Walk};

/// Each path with its content; a folder's is `/`.
type Tree = BTreeMap<String, String>;

const FILES: [(&str, Option<&str>); 3] =
    [("a.md", Some("old")), ("deep/er/b.md", None), ("z.md", Some("old"))];

fn old_repo() -> TempDir {
    let repo = TempDir::new().unwrap();
    for (path, old) in FILES {
        old.into_iter().for_each(|old| fs::write(repo.path().join(path), old).unwrap());
    }
    repo
}

fn tree(repo: &Path) -> Tree {
    let mut tree = Tree::new();
    let walk = Dir::open(repo, FileLabel::named("test")).unwrap().walk(|found| {
        let is_folder = found.meta.kind == Kind::Folder;
        let text =
            if is_folder { Ok("/".into()) } else { fs::read_to_string(repo.join(found.path)) };
        tree.insert(found.path.to_string(), text.unwrap());
        Ok(Walk::Enter)
    });
    walk.map(|()| tree).unwrap()
}

fn install(checkout: &Checkout) -> Result<()> {
    let destinations = FILES.map(|(path, old)| Destination {
        path: RelPath::literal(path),
        old: old.map(Entry::file),
        new: Entry::file("new"),
    });
    checkout.install(&destinations, &Reporter::silent())
}

/// Calls `interfere` once, after the change of this number. Says whether it got that far.
fn install_with_interference(
    repo: &Path,
    (stage, atomic): (usize, bool),
    interfere: impl Fn(),
    work: impl Fn(&Checkout),
) -> bool {
    let stages = Cell::new(0);
    let after_change = |_| {
        if stages.replace(stages.get() + 1) == stage {
            interfere();
        }
    };
    work(&Checkout { after_change: &after_change, atomic, ..Checkout::lock(repo).unwrap() });
    stages.get() > stage
}

const VICTIM: &str = "WFBENCH_TEST_VICTIM";

/// Runs this very test again, as a process that is killed at `stage`. False if it finished first.
fn killed(job: &str, repo: &Path, stage: usize, atomic: bool) -> bool {
    let test = std::thread::current().name().unwrap().to_owned();
    let request = serde_json::to_string(&(job, repo, stage, atomic)).unwrap();
    let mut victim = Command::new(std::env::current_exe().unwrap());
    let output = victim.args(["--exact", &test]).env(VICTIM, request).output().unwrap();
    assert!(output.status.success() || output.status.signal() == Some(9), "{output:?}");
    !output.status.success()
}

fn run_until_killed(request: &str) {
    let (job, repo, stage, atomic): (&str, &Path, _, _) = serde_json::from_str(request).unwrap();
    let die = || kill_process(getpid(), Signal::KILL).unwrap();
    install_with_interference(repo, (stage, atomic), die, |checkout| match job {
        "install" => install(checkout).unwrap(),
        _ => drop(checkout.recover().unwrap()),
    });
}

#[test]
fn a_kill_at_any_stage_leaves_all_old_or_all_new_after_recovery() {
    if let Ok(request) = std::env::var(VICTIM) {
        return run_until_killed(&request);
    }
    let repo = old_repo();
    let old = tree(repo.path());
    install(&Checkout::lock(repo.path()).unwrap()).unwrap();
    let new = tree(repo.path());
    assert_eq!(Vec::from_iter(new.values()), ["new", "/", "/", "new", "new"]);

    for atomic in [true, false] {
        let mut outcomes = Vec::new();
        for stage in 0.. {
            let repo = old_repo();
            if !killed("install", repo.path(), stage, atomic) {
                break;
            }
            // Recovery is killed too, a little later each time.
            assert!((0..20).any(|stage| !killed("recover", repo.path(), stage, atomic)));
            outcomes.push(tree(repo.path()));
        }
        assert!(outcomes.len() >= 16, "{} stages", outcomes.len());
        outcomes.dedup();
        assert_eq!(outcomes, [old.clone(), new.clone()]);
    }
}

#[test]
fn an_edit_at_any_stage_is_never_lost() {
    for (edited, _) in FILES {
        let mut refusals = 0;
        for stage in 0.. {
            let (repo, wrote, error) = (old_repo(), Cell::new(false), Cell::new(None));
            let edit = || wrote.set(fs::write(repo.path().join(edited), "mine").is_ok());
            if !install_with_interference(repo.path(), (stage, true), edit, |at| {
                error.set(install(at).err())
            }) {
                break;
            }
            let mut tree = tree(repo.path());
            assert!(!wrote.get() || tree.remove(edited).unwrap() == "mine", "{edited} at {stage}");
            let expected = match error.take() {
                Some(error) => {
                    assert!(
                        error.message.starts_with("overlay destination changed while being read: ")
                    );
                    refusals += 1;
                    "old"
                }
                None => "new",
            };
            assert!(tree.values().all(|text| text == expected || text == "/"), "{stage}: {tree:?}");
        }
        assert!(refusals > 0, "{edited}");
    }
}

#[test]
fn a_write_through_a_file_that_was_open_before_is_never_lost() {
    for stage in 0.. {
        let repo = old_repo();
        let file = fs::File::options().append(true).open(repo.path().join("a.md")).unwrap();
        let linked = Cell::new(false);
        let edit = || {
            linked.set(rustix::fs::fstat(&file).unwrap().st_nlink > 0);
            (&file).write_all(b", mine").unwrap();
        };
        if !install_with_interference(repo.path(), (stage, true), edit, |checkout| {
            drop(install(checkout))
        }) {
            break;
        }
        let tree = tree(repo.path());
        assert_eq!(
            tree.values().any(|text| text == "old, mine"),
            linked.get(),
            "{stage}: {tree:?}"
        );
    }
}

#[test]
fn an_edit_after_a_crash_stays_and_the_old_version_is_kept_beside_it() {
    let repo = old_repo();
    let crash = |action| {
        if action == "replace" {
            std::panic::resume_unwind(Box::new(()));
        }
    };
    let checkout = Checkout { after_change: &crash, ..Checkout::lock(repo.path()).unwrap() };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || install(&checkout))).unwrap_err();
    fs::write(repo.path().join("a.md"), "mine").unwrap();

    let notes = Checkout::lock(repo.path()).unwrap().recover().unwrap();
    assert!(notes[1].contains("a.md.kept"), "{notes:?}");
    let expected = [("a.md", "mine"), ("a.md.kept", "old"), ("z.md", "old")];
    assert_eq!(tree(repo.path()), expected.map(|(path, text)| (path.into(), text.into())).into());
}
