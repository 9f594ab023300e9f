//! `--task-bindings-json`: the predecessor's pins, recomputed by its own recipe.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::model::{Digest, Error, Hasher, RelPath, Result, codes};
use crate::suite::{Dependency, Grading, Suite, Task};
use crate::sys::git::Repo;
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};

type Pin = Map<String, Value>;

const PIN_AGAIN: &str =
    "undo the change, or pin again with `wfbench pin --tasks FILE --out LOCK` and pass --pins LOCK";

/// Moves each task to its pinned commit, and fails if anything else differs from its pin.
/// `declared` holds the tasks as the file wrote them.
pub fn hold_to(pins: &str, suite: &mut Suite, declared: &[Task]) -> Result<()> {
    let pins: Vec<Pin> = serde_json::from_str(pins)
        .map_err(|cause| bad(format!("is not a JSON array of objects: {cause}")))?;
    if pins.len() != suite.tasks.len() {
        return Err(bad(format!(
            "has {} pins for {} selected tasks",
            pins.len(),
            suite.tasks.len()
        )));
    }
    let mut errors = Vec::new();
    for (task, pin) in suite.tasks.iter_mut().zip(pins) {
        let written = declared.iter().find(|written| written.id == task.id).unwrap_or(task);
        match pinned_commit(
            written,
            pin,
            &suite.settings.oracle_root,
            suite.settings.limits.oracle_file_bytes,
        ) {
            Ok(commit) => task.rev = commit,
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)
}

fn pinned_commit(task: &Task, mut pin: Pin, oracle_root: &Path, limit: u64) -> Result<String> {
    let repo = Repo::open(
        task.repo
            .as_deref()
            .ok_or_else(|| bad(format!("cannot pin {}, which has no `repo`", task.id)))?,
    )?;
    let is_full = |id: &&str| {
        (40..=64).contains(&id.len()) && id.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    let Some(commit) = pin.get("resolved_sha").and_then(Value::as_str).filter(is_full) else {
        return Err(bad(format!(
            "does not pin {} to an immutable commit in `resolved_sha`",
            task.id
        )));
    };
    let commit =
        repo.commit(commit).map_err(|error| error.within(format_args!("task {}", task.id)))?;

    for key in ["sandbox_copy", "sandbox_dependencies"] {
        pin.get_mut(key).into_iter().for_each(tidy_paths);
    }
    let differing = |fields: Value| -> Vec<String> {
        let fields = fields.as_object().into_iter().flatten();
        fields
            .filter(|(key, value)| pin.get(*key) != Some(value))
            .map(|(key, _)| key.clone())
            .collect()
    };
    let mut drifted = differing(definition(task, &repo));
    drifted.extend(differing(oracle(task, oracle_root, limit)?));
    let [plain, with_scratch] = dependencies(&task.sandbox_dependencies, &repo)?.map(differing);
    drifted.extend(if with_scratch.is_empty() { with_scratch } else { plain });
    if drifted.is_empty() {
        return Ok(commit);
    }
    let message =
        format!("task binding definition drifted for {}: {}", task.id, drifted.join(", "));
    Err(Error::new(&codes::BINDING_DRIFT, message).hint(PIN_AGAIN))
}

/// A pin holds paths as they were written, and a task holds them tidied.
fn tidy_paths(value: &mut Value) {
    match value {
        Value::String(path) => *path = RelPath::new(&*path).map_or(path.clone(), String::from),
        Value::Array(items) => items.iter_mut().for_each(tidy_paths),
        Value::Object(fields) => fields.values_mut().for_each(tidy_paths),
        _ => {}
    }
}

fn definition(task: &Task, repo: &Repo) -> Value {
    json!({
        "id": task.id,
        "class": task.class,
        "ref": task.rev,
        "expensive": task.expensive,
        "sandbox_copy": task.sandbox_copy,
        "sandbox_dependencies": task.sandbox_dependencies,
        "repo_identity": repo.root().to_string_lossy(),
        "prompt_digest": Digest::of(&task.prompt),
        "setup_digest": Digest::of(task.setup.as_deref().unwrap_or_default()),
        "verify_digest": Digest::of(task.verify.as_deref().unwrap_or_default()),
    })
}

fn oracle(task: &Task, root: &Path, limit: u64) -> Result<Value> {
    let Grading::Oracle(oracle) = &task.grading else {
        return Err(bad(format!("cannot pin {}, which has no `oracle`", task.id)));
    };
    let mut files: Vec<_> =
        oracle.files.iter().map(|file| (file.target.to_string(), &file.source)).collect();
    files.sort();
    let (mut listing, mut manifest, mut whole) = (Vec::new(), Hasher::default(), Hasher::default());
    whole.field(&oracle.command);
    for (target, source) in files {
        let content = Dir::open(root, FileLabel::ORACLE)?.read(source, limit)?;
        let (digest, size) = (Digest::of(&content), content.len());
        manifest.field(&target).field(digest.to_string()).field(size.to_string());
        whole.field(&target).field(&content);
        listing.push(json!({"target": target, "sha256": digest, "size": size}));
    }
    Ok(json!({
        "oracle_command_digest": Digest::of(&oracle.command),
        "oracle_files": listing,
        "oracle_manifest_digest": manifest.finish(),
        "oracle_digest": whole.finish(),
    }))
}

/// Two versions of the digests: later releases count an empty `.vite-temp` in `node_modules`.
fn dependencies(declared: &[Dependency], repo: &Repo) -> Result<[Value; 2]> {
    let listings: Vec<_> =
        declared.iter().map(|each| entries(&each.source, repo)).collect::<Result<_>>()?;
    Ok([false, true].map(|with_scratch| {
        let (mut contents, mut manifest) = (Vec::new(), Vec::new());
        for (Dependency { source, target }, mut entries) in declared.iter().zip(listings.clone()) {
            if with_scratch && target.ends_with("node_modules") {
                entries.push(entry("directory", "payload/.vite-temp"));
            }
            entries.sort_by(|one, other| one["path"].as_str().cmp(&other["path"].as_str()));
            entries.dedup();
            let content = json!({"entries": entries});
            manifest.push(json!({"content": content, "source": source, "target": target}));
            contents.push(content);
        }
        json!({
            "sandbox_dependency_content_digest": canonical_digest(&contents.into()),
            "sandbox_dependency_manifest_digest":
                canonical_digest(&json!({"dependencies": manifest, "schema_version": 1})),
        })
    }))
}

fn entries(source: &RelPath, repo: &Repo) -> Result<Vec<Value>> {
    let mut entries = Vec::new();
    Dir::open(repo.root(), FileLabel::named("dependency"))?.walk_from(source, |found| {
        let below = found.path.iter().skip(source.iter().count());
        let path =
            below.fold("payload".to_owned(), |path, name| format!("{path}/{}", name.display()));
        let mut listed = entry("directory", &path);
        let mut content = Hasher::default();
        if found.meta.kind == Kind::Symlink {
            let target = found.link_target()?.display().to_string();
            content.stream(target.as_bytes());
            (listed["kind"], listed["link_target"]) = ("symlink".into(), target.into());
        } else if found.meta.kind != Kind::Folder {
            found.stream(2 << 30, &mut |piece| {
                content.stream(piece);
                Ok(())
            })?;
            (listed["kind"], listed["mode"]) = ("file".into(), (found.meta.mode & 0o7777).into());
        }
        if found.meta.kind != Kind::Folder {
            (listed["sha256"], listed["size"]) = (json!(content.finish()), found.meta.size.into());
        }
        entries.push(listed);
        Ok(Walk::Enter)
    })?;
    Ok(entries)
}

fn entry(kind: &str, path: &str) -> Value {
    json!({"kind": kind, "link_target": "", "mode": 0, "path": path, "sha256": "", "size": 0})
}

/// Of JSON with no spaces and nothing but ASCII. The callers write their keys in order.
fn canonical_digest(value: &Value) -> Digest {
    let mut ascii = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => ascii.push_str(&format!("\\u{unit:04x}")),
        }
    }
    Digest::of(ascii)
}

fn bad(fault: String) -> Error {
    Error::new(&codes::BAD_ARGUMENT, format!("--task-bindings-json {fault}"))
        .hint("pass the `selected_tasks` of the predecessor's promotion.json, or use `wfbench pin` and --pins")
}
