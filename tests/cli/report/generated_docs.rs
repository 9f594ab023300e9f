//! The reference pages that are made from the binary. `make docs` rewrites them.

use std::fs;
use std::path::Path;

use crate::support::{Outcome, World};

const NOTICE: &str = "<!-- Made from the binary by `make docs`. Do not edit. -->";

#[track_caller]
fn assert_current(page: &str, fresh: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    if std::env::var_os("WFBENCH_BLESS").is_some() {
        fs::write(&path, fresh).unwrap();
    }
    let saved = fs::read_to_string(&path).unwrap_or_default();
    let change = saved.lines().zip(fresh.lines()).find(|(saved, fresh)| saved != fresh);
    assert!(saved == fresh, "{page} is stale; run `make docs`. The first change: {change:#?}");
}

#[test]
fn the_errors_page_says_what_explain_says() {
    let topics = World::new().wfbench("explain --json").exits(0).json();
    let mut page = format!(
        "# Errors and outcomes\n\n{NOTICE}\n\nAn error prints as `error[CODE]: …`. Codes are stable, \
         so scripts may match on them.\n`wfbench explain CODE` prints the entries of this page.\n"
    );
    for (family, heading) in [
        ("error", "Errors"),
        ("error_kind", "Why a cell is not resolved"),
        ("check_status", "Statuses of `check`"),
    ] {
        page += &format!("\n## {heading}\n");
        for topic in topics.as_array().unwrap().iter().filter(|topic| topic["family"] == family) {
            let [code, meaning, when, fix] =
                ["code", "meaning", "when", "fix"].map(|field| topic[field].as_str().unwrap());
            let exit = topic["exit"].as_u64().map(|exit| format!(" Exit code {exit}."));
            let exit = exit.unwrap_or_default();
            page += &format!("\n### `{code}`\n\n{meaning}{exit}\n\n");
            page += &format!("- **When:** {when}\n- **Fix:** {fix}\n");
        }
    }
    assert_current("docs/errors.md", &page);
}

#[test]
fn the_commands_page_says_what_help_says() {
    let mut page = format!("# Commands\n\n{NOTICE}\n");
    describe(&World::new(), "", &mut page);
    assert_current("docs/commands.md", &page);
}

/// Adds a command's help, then that of each command that the help lists.
fn describe(world: &World, command: &str, page: &mut String) {
    // Help shows the values of the variables that flags read.
    let help = Outcome::of(world.command(&format!("{command} --help")).env_clear()).exits(0).stdout;
    let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
    *page += &format!("\n## `wfbench{command}`\n\n```text\n{}\n```\n", lines.join("\n"));

    let listed = lines.iter().skip_while(|&&line| line != "Commands:").skip(1);
    for line in listed.take_while(|line| !line.is_empty()) {
        let name = line[2..].split(' ').next().unwrap();
        if !["", "help"].contains(&name) {
            describe(world, &format!("{command} {name}"), page);
        }
    }
}
