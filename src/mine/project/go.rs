//! Go modules.

use super::{Dependencies, Folder, Project};
use crate::suite::SharedSetup;

pub(super) fn detect(folder: &Folder) -> Option<Project> {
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
    // Go ships no compiled standard library, so each task would otherwise build this part again.
    let install = "go mod download && go build testing testing/internal/testdeps";
    let workspace = folder.root(|folder| folder.has("go.work"));
    Some(Project {
        tool: "go",
        test: Some(folder.run("go test -vet=off ./...")),
        shared_setup: Some(SharedSetup {
            command: folder.run(install),
            files: workspace.named(&["go.mod", "go.sum", "go.work", "go.work.sum"]),
        }),
        setup: Some(folder.run("go list -export -deps -test ./... >/dev/null")),
        programs: None,
        dependencies,
    })
}
