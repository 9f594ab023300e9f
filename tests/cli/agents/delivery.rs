//! The delivery check against the real CLIs: it looks for what changed, and not for a name.

use super::cast::{CLAUDE, CODEX, GEMINI, LIGHT_OPENCODE};
use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

fn compare(player: &Player, before: Files, edits: Files) -> (Outcome, usize) {
    compare_on("{a: {}}", player, before, edits)
}

/// Commits `before`, makes the `edits`, and compares the two. Returns the count of requests too.
fn compare_on(arms: &str, player: &Player, before: Files, edits: Files) -> (Outcome, usize) {
    let (world, mock) = (world(), Mock::script([]));
    let write = |files: Files| {
        files.iter().for_each(|(path, text)| drop(world.write(format!("repo/{path}"), text)));
    };
    write(before);
    world.commit("repo", "Configure");
    write(edits);
    (run(&world, player, &mock, arms, "--compare HEAD --workers 2"), mock.requests().len())
}

#[track_caller]
fn assert_refused_for_free((outcome, requests): (Outcome, usize), words: &str) {
    outcome.exits(2).says("change-not-delivered").says(words);
    assert_eq!(requests, 0);
}

const OWN: &str = ".claude/skills/fixer/SKILL.md";
const FOREIGN: &str = ".agents/skills/fixer/SKILL.md";

#[test]
fn an_edit_to_the_copy_that_the_agent_never_reads_is_refused() {
    let (old, new) =
        (skill("fixer", SKILL_BODY), skill("fixer", "Read the file twice, then edit it."));
    let both = [(OWN, &*old), (FOREIGN, &*old)];
    assert_refused_for_free(compare(&CLAUDE, &both, &[(FOREIGN, &new)]), ".agents/skills/fixer");
    assert_refused_for_free(compare(&CODEX, &both, &[(OWN, &new)]), ".claude/skills/fixer");
    let beside = [(FOREIGN, &*new), ("CLAUDE.md", RULE)];
    assert_refused_for_free(compare(&CLAUDE, &both, &beside), ".agents/skills/fixer");

    // The instructions could lead the agent there, so only a request can tell.
    let noted = [both[0], both[1], ("CLAUDE.md", "Keep .agents in step with .claude.")];
    compare(&CLAUDE, &noted, &[(FOREIGN, &new)]).0.exits(1).says("change-not-delivered");
    let named = [both[0], both[1], ("CLAUDE.md", "Codex has a copy in .agents/skills/fixer.")];
    compare(&CLAUDE, &named, &[(FOREIGN, &new)]).0.exits(1).says("change-not-delivered");
    compare(&CLAUDE, &both, &[(OWN, &new), (FOREIGN, &new)]).0.exits(0);
}

#[test]
fn a_second_copy_for_another_agent_and_a_file_that_is_no_skill_are_refused() {
    let text = skill("fixer", SKILL_BODY);
    assert_refused_for_free(compare(&CLAUDE, &[(OWN, &text)], &[(FOREIGN, &text)]), "skill:fixer");
    for path in [".claude/skills/fixer.md", ".claude/skills/fixer/skill.md"] {
        assert_refused_for_free(compare(&CLAUDE, &[], &[(path, &text)]), path);
    }
}

#[test]
fn of_two_copies_that_an_agent_finds_only_the_one_that_it_lists_counts() {
    const SHADOWED: &str = ".gemini/skills/fixer/SKILL.md";
    let (old, new) = (skill("fixer", SKILL_BODY), skill("fixer", "Read the file twice."));
    let stop = compare(&GEMINI, &[(FOREIGN, &old), (SHADOWED, &old)], &[(SHADOWED, &new)]);
    assert_refused_for_free(stop, "skill:fixer would never reach the model");
}

#[test]
fn a_skill_with_a_common_name_where_the_agent_does_not_look_is_not_taken_for_offered() {
    let review = skill("review", SKILL_BODY);
    let foreign = [(".agents/skills/review/SKILL.md", &*review)];
    assert_refused_for_free(compare(&CLAUDE, &[], &foreign), "skill:review");
    let stop = compare(&CLAUDE, &[], &[(".claude/skill/review/SKILL.md", &review)]);
    assert_refused_for_free(stop, "skill:review in .claude/skill/review would never reach");
}

#[test]
fn a_prompt_that_names_a_skill_does_not_vouch_for_it() {
    let (world, mock) = (world(), Mock::script([]));
    let steps =
        "steps: [{prompt: 'Use the fixer skill. {{prompt}}'}], args: [--disable-slash-commands]";
    let arms = format!("{{plain: {{{steps}}}, skilled: {{skills: [skills/fixer], {steps}}}}}");
    run(&world, &CLAUDE, &mock, &arms, "").exits(2).says("skill:fixer would never reach the model");
}

#[test]
fn a_change_to_a_skills_body_or_helpers_is_on_trial_though_the_skill_is_not_used() {
    let (old, new) = (skill("fixer", SKILL_BODY), skill("fixer", "Read the file twice."));
    for (player, file, edit) in [
        (CLAUDE, OWN, (OWN, &*new)),
        (CLAUDE, OWN, (".claude/skills/fixer/run.sh", "true")),
        (CODEX, FOREIGN, (FOREIGN, &old.replace("Helps", "Assists"))),
    ] {
        compare(&player, &[(file, &old)], &[edit]).0.exits(0).says("was offered and never used");
    }
}

#[test]
fn a_new_description_must_arrive_itself() {
    let described = |words: &str| skill("fixer", SKILL_BODY).replace("the state", words);
    let long = "every file and ".repeat(150);
    for (old, new, code) in [
        ("the state", "the <state> & it's files", 0),
        (&*long, &*format!("{long} much more than that"), 2),
    ] {
        compare(&CLAUDE, &[(OWN, &described(old))], &[(OWN, &described(new))]).0.exits(code);
    }
}

#[test]
fn only_a_flag_that_is_not_commented_out_keeps_a_skill_from_the_model() {
    let flagged = |flag| skill("fixer", SKILL_BODY).replacen("---\n", &format!("---\n{flag}\n"), 1);
    let (off, on) =
        (flagged("# disable-model-invocation: true"), flagged("disable-model-invocation: true"));
    compare(&CLAUDE, &[], &[(OWN, &off)]).0.exits(0).says("was offered and never used");
    compare(&CLAUDE, &[], &[(OWN, &on)]).0.exits(2).says("skill:fixer would never reach the model");
    compare(&CLAUDE, &[(OWN, &off)], &[(OWN, &on)]).0.exits(0);
}

#[test]
fn imports_and_rules_are_looked_for_and_a_comment_that_is_dropped_is_no_change() {
    let before = [("CLAUDE.md", "Follow @docs/style.md\n"), ("docs/style.md", "Be brief.\n")];
    let edits = [("docs/style.md", RULE), (".claude/rules/tests.md", "Run the tests first.\n")];
    let ran = compare(&CLAUDE, &before, &edits).0.exits(0);
    assert!(!ran.stderr.contains("warning: arm"), "{}", ran.stderr);

    let comment = [("CLAUDE.md", "Follow @docs/style.md\n<!-- Always write fixed. -->\n")];
    compare(&CLAUDE, &before, &comment).0.exits(2).says("CLAUDE.md would never reach the model");
    // That the old file reaches another pair's baseline is no excuse.
    let pairs = compare_on("{a: {}, b: {}}", &CLAUDE, &before, &comment);
    assert_refused_for_free(pairs, "CLAUDE.md would never reach the model");
}

#[test]
fn a_model_in_the_settings_that_the_suite_would_override_is_refused() {
    for (player, file, settings) in [
        (CLAUDE, ".claude/settings.json", r#"{"model": "other-1"}"#),
        (CLAUDE, ".claude/settings.json", r#"{"env": {"ANTHROPIC_MODEL": "other-1"}}"#),
        (CODEX, ".codex/config.toml", "model = 'other-1'"),
        (GEMINI, ".gemini/settings.json", r#"{"model": {"name": "other-1"}}"#),
        (LIGHT_OPENCODE, "opencode.jsonc", r#"{/* cheaper */ "model": "other-1"}"#),
    ] {
        assert_refused_for_free(
            compare(&player, &[], &[(file, settings)]),
            "other-1 in arm worktree",
        );
    }
    let committed = [(".claude/settings.json", r#"{"model": "opus"}"#)];
    compare(&CLAUDE, &committed, &[("CLAUDE.md", RULE)]).0.exits(0);
}
