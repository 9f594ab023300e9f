//! Reads the top of a suite file, and puts the suite together.

use std::path::PathBuf;

use super::arms::{self, Purpose};
use super::document::Document;
use super::field::Field;
use super::overrides::MAX_RUNS;
use super::{
    Arm, Limits, OverlaySettings, Overrides, SandboxSettings, Suite, SuiteSettings, Task, gate,
    imports, judge, provider, tasks,
};
use crate::model::{Error, Result, codes};
use crate::sys::disk::real_path;

const VERSION: u64 = 1;

/// The suite with the arms that `flags` select, and all its tasks.
pub fn read(document: &Document, flags: &Overrides, purpose: Purpose) -> Result<Suite> {
    read_within(document, flags, purpose, &[])
}

/// `importers` are the files whose `tasks_from` led here.
pub(super) fn read_within(
    document: &Document,
    flags: &Overrides,
    purpose: Purpose,
    importers: &[PathBuf],
) -> Result<Suite> {
    let importers = [importers, &[real_path(document.path())]].concat();
    let root = document.root();
    if root.is_null() {
        root.complain("the file is empty", "`wfbench init` writes a suite to start from");
    }
    // The rest of a newer file would only give misleading errors.
    let readable = root.peek("version").is_none_or(|version| is_supported(&version));
    let suite = (readable && !root.is_null()).then(|| {
        root.table(|top| {
            top.spare(|key, _| key.starts_with("x-"));
            top.written("version");
            let defaults = arms::defaults(top, flags);
            let shared_provider = defaults.provider.clone();
            let arms = arms::read(top, defaults, flags, purpose);
            let mut suite = with_defaults(document, arms, Vec::new());
            top.set("runs", &mut suite.settings.runs, runs);
            top.set("gate", &mut suite.settings.gate, gate::read);
            top.set("prices", &mut suite.settings.prices, |prices| Some(provider::prices(prices)));
            top.set("sandbox", &mut suite.settings.sandbox, sandbox);
            let imported = top
                .get("tasks_from")
                .map(|list| imports::read(&list, &mut suite, flags, &importers))
                .unwrap_or_default();
            let raised = suite.settings.limits;
            top.set("limits", &mut suite.settings.limits, |field| limits(field, raised));
            top.set("oracle_root", &mut suite.settings.oracle_root, Field::host_path);
            top.set("overlay", &mut suite.settings.overlay, overlay);
            suite.tasks =
                tasks::read(top, &suite.settings.oracle_root, flags.include_expensive, imported);
            judge::read_into(&mut suite, top, &shared_provider, importers.len() > 1);
            Some(suite)
        })
    });
    Error::all([flags.errors(&arms::arm_names(&root)), document.take_errors()].concat())?;
    let mut suite = suite.flatten().expect("a reader that gives nothing has reported why");
    suite.settings.runs = flags.runs.unwrap_or(suite.settings.runs);
    Ok(suite)
}

/// Reads a file that has only arms. The caller must check its host paths.
pub fn read_preset(document: &Document, flags: &Overrides) -> Result<Vec<Arm>> {
    let root = document.root().needed_if(false);
    let arms = root.table(|top| {
        top.spare(|key, _| key.starts_with("x-") || key == "version");
        let defaults = arms::defaults(top, flags);
        Some(arms::read(top, defaults, flags, Purpose::TasksOnly))
    });
    Error::all([flags.errors(&arms::arm_names(&root)), document.take_errors()].concat())?;
    Ok(arms.unwrap_or_default())
}

pub fn with_defaults(document: &Document, arms: Vec<Arm>, tasks: Vec<Task>) -> Suite {
    let settings = SuiteSettings {
        path: document.path().to_owned(),
        runs: 1,
        prices: Default::default(),
        sandbox: SandboxSettings::default(),
        limits: Limits::default(),
        oracle_root: document.folder().join("oracles"),
        overlay: OverlaySettings::default(),
        gate: Default::default(),
        judge: None,
    };
    Suite { settings, arms, tasks }
}

fn is_supported(version: &Field) -> bool {
    match version.count() {
        Some(VERSION) | None => true,
        Some(newer) => {
            let message = format!("version {newer} is newer than this wfbench reads ({VERSION})");
            version.report(Error::new(&codes::NEWER_FORMAT, message).hint("upgrade wfbench"));
            false
        }
    }
}

fn runs(field: &Field) -> Option<u32> {
    let runs = u32::try_from(field.count()?).ok().filter(|&runs| runs <= MAX_RUNS);
    runs.or_else(|| {
        field.refuse(format!("is above the limit of {MAX_RUNS}"), "5 to 10 runs are usual")
    })
}

fn sandbox(field: &Field) -> Option<SandboxSettings> {
    field.table(|table| {
        let mounts = table.list("mounts", Field::existing_path);
        Some(SandboxSettings {
            mounts,
            env: table.get("env").iter().flat_map(Field::env).collect(),
        })
    })
}

fn limits(field: &Field, mut limits: Limits) -> Option<Limits> {
    field.table(|table| {
        table.set("memory", &mut limits.memory_bytes, Field::size);
        table.set("processes", &mut limits.processes, Field::count);
        table.set("disk", &mut limits.disk_bytes, Field::size);
        table.set("output", &mut limits.output_bytes, Field::size);
        table.set("patch", &mut limits.patch_bytes, Field::size);
        table.set("oracle_file", &mut limits.oracle_file_bytes, Field::size);
        table.set("oracle_files", &mut limits.oracle_files, Field::count);
        table.set("oracle_total", &mut limits.oracle_total_bytes, Field::size);
        Some(limits)
    })
}

fn overlay(field: &Field) -> Option<OverlaySettings> {
    field.table(|table| {
        let allow = table.list("allow", Field::glob);
        let mirrored = |(source, copies): (&str, Field)| {
            copies.inner_path_from(source).zip(Some(copies.list(Field::inner_path)))
        };
        let mirrors =
            table.get("mirrors").iter().flat_map(Field::entries).filter_map(mirrored).collect();
        Some(OverlaySettings { allow, mirrors })
    })
}
