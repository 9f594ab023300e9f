//! Finds the commands that install and test a Go module.

use crate::suite::SharedSetup;
use crate::task::languages::project::{Dependencies, Folder, Project};

pub fn detect(folder: &Folder) -> Option<Project> {
    let mut dependencies = Dependencies::default();
    for line in folder.text("go.mod")?.lines() {
        let words: Vec<&str> = line.split_whitespace().filter(|word| *word != "require").collect();
        if let [module, version, ..] = words[..]
            && module.contains('.')
            && version.starts_with('v')
        {
            dependencies.required.insert(module.to_owned());
            dependencies.declared.insert(format!("{module} {version}"));
        }
    }
    // Go ships no compiled standard library, so the shared setup compiles `testing` for all tasks.
    let install = "go mod download && go build testing testing/internal/testdeps";
    let workspace = folder.root(|folder| folder.has("go.work"));
    Some(Project {
        tool: "go",
        test: Some(folder.command("go test -vet=off ./...")),
        shared_setup: Some(SharedSetup {
            command: folder.command(install),
            files: workspace.named(&["go.mod", "go.sum", "go.work", "go.work.sum"]),
        }),
        setup: Some(folder.command("go list -export -deps -test ./... >/dev/null")),
        dependencies,
        ..Project::default()
    })
}
