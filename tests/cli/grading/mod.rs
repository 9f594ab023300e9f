//! The grade is of the agent's work: all of it, and nothing else.

mod broken;
mod expect;
mod flags;
mod honest;
mod patches;
mod runners;
mod triggers;

use serde_json::{Value, json};

use crate::support::{World, arms};

const RIGHT: &str = "sed -i 's/a - b/a + b/' calc.py";
const TEST_ADD: &str = "import calc\ndef test_add(): assert calc.add(2, 3) == 5\n";

/// A repository whose `add` subtracts, with these files too.
fn calc(files: &[(&str, &str)]) -> World {
    let world = World::new();
    world.write("repo/calc.py", "def add(a, b):\n    return a - b\n");
    for (path, text) in files {
        world.write(format!("repo/{path}"), text);
    }
    world.commit("repo", "Start");
    world.write("oracles/test_add.py", TEST_ADD);
    world
}

/// Each task is given by its id and its fields.
fn suite(agents: &[(&str, &str)], tasks: &[(&str, Value)]) -> String {
    let task = |(id, fields): &(&str, Value)| {
        let mut task = json!({"id": id, "repo": "repo", "prompt": "p"});
        task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        task
    };
    format!("{}tasks: {}\n", arms(agents), Value::from_iter(tasks.iter().map(task)))
}

/// Asserts that every cell was graded, and that the arms whose names begin with `right` passed.
#[track_caller]
fn assert_only_right_arms_pass(world: &World, cells: usize) {
    let rows = world.rows("out");
    assert_eq!(rows.len(), cells);
    for row in rows {
        let is_right = row["arm"].as_str().unwrap().starts_with("right");
        let seen = json!([row["oracle_passed"], row["resolved"], row["flags"]]);
        assert_eq!(seen, json!([is_right, is_right, []]), "{row:#}");
    }
}
