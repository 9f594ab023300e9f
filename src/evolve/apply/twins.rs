//! Keeps *twins* in step: identical copies of one skill in several agents' folders.
//!
//! Two copies are compared as they were before the overlay. So a twin is still found if one copy
//! has the overlay's files already.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::destination::{Destination, resolve};
use crate::agent::Conventions;
use crate::model::plan::PlannedOverlay;
use crate::model::{Digest, Entry, FileSet, RelPath, Result};
use crate::sys::disk::real_path;
use crate::sys::safe_fs::{Dir, Kind, Walk};
use crate::task::inputs::configuration::is_personal;

/// An overlay, and what it must change besides in the twins of its skills.
pub struct WithTwins {
    pub files: FileSet,
    pub overlay: PlannedOverlay,
    /// The folder of each twin that gets another copy's edits.
    pub twins: BTreeSet<RelPath>,
    /// Each copy that does not get them, with the reason.
    pub left_alone: BTreeMap<RelPath, String>,
}

/// One of the overlay's files, in a skill.
#[derive(Clone)]
struct Edit {
    replaces: Option<Digest>,
    new: Entry,
}

/// By the path within the skill.
type Edits = BTreeMap<RelPath, Edit>;

struct SkillCopy {
    /// With every link resolved.
    folder: RelPath,
    edits: Edits,
}

impl WithTwins {
    pub fn find(root: &Dir, files: &FileSet, overlay: &PlannedOverlay) -> Result<Self> {
        let mut found = Self {
            files: files.clone(),
            overlay: overlay.clone(),
            twins: BTreeSet::new(),
            left_alone: BTreeMap::new(),
        };
        let edits = real_edits(root, files, overlay);
        for places in skills(root, files.keys().chain(edits.keys())).into_values() {
            let (mut copies, mut outside) = (Vec::<SkillCopy>::new(), Vec::new());
            for place in places {
                match resolve(root, &place) {
                    Ok(folder) if copies.iter().any(|it| it.folder == folder) => {}
                    Ok(folder) => copies.push(SkillCopy::new(folder, &edits)),
                    Err(_) => outside.push(place),
                }
            }
            if copies.iter().any(|copy| !copy.edits.is_empty()) {
                let why = || "it lies outside the working tree".to_owned();
                found.left_alone.extend(outside.into_iter().map(|place| (place, why())));
                found.align(root, &copies)?;
            }
        }
        Ok(found)
    }

    /// Gives each of one skill's `copies` the edits of those that are identical to it.
    fn align(&mut self, root: &Dir, copies: &[SkillCopy]) -> Result<()> {
        let all_edits = || copies.iter().flat_map(|copy| &copy.edits);
        let contents = copies.iter().map(|copy| copy.content_before(root, all_edits()));
        let contents = contents.collect::<Result<Vec<_>>>()?;
        for (copy, content) in copies.iter().zip(&contents) {
            let alike = copies.iter().zip(&contents).filter(|(_, other)| *other == content);
            let edits = Vec::from_iter(alike.flat_map(|(twin, _)| &twin.edits));
            let clash = edits.iter().find(|(path, edit)| {
                edits.iter().any(|(other, rival)| other == path && rival.new != edit.new)
            });
            let why = match (clash, copies.iter().find(|it| !it.edits.is_empty())) {
                (Some((path, _)), _) => format!("the overlay gives the copies different {path}"),
                (None, Some(edited)) if edits.is_empty() => {
                    format!("it differs from {}", edited.folder)
                }
                _ => {
                    self.add(copy, edits);
                    continue;
                }
            };
            self.left_alone.insert(copy.folder.clone(), why);
        }
        Ok(())
    }

    fn add(&mut self, copy: &SkillCopy, edits: Vec<(&RelPath, &Edit)>) {
        for (path, edit) in edits.into_iter().filter(|(path, _)| !copy.edits.contains_key(path)) {
            let path = copy.folder.concat(path);
            self.overlay.replaces.insert(path.clone(), edit.replaces);
            self.files.insert(path, edit.new.clone());
            self.twins.insert(copy.folder.clone());
        }
    }
}

impl SkillCopy {
    fn new(folder: RelPath, all: &Edits) -> Self {
        let inside = |(path, edit): (&RelPath, &Edit)| {
            Some((RelPath::new(path.strip_prefix(&folder).ok()?).ok()?, edit.clone()))
        };
        Self { edits: all.iter().filter_map(inside).collect(), folder }
    }

    /// The digest of each file, with those of the `edits` undone that this copy already has.
    fn content_before<'a>(
        &self,
        root: &Dir,
        edits: impl Iterator<Item = (&'a RelPath, &'a Edit)>,
    ) -> Result<BTreeMap<RelPath, Digest>> {
        let mut now = BTreeMap::new();
        root.folder(&self.folder)?.walk(|found| {
            if is_personal(found.path) {
                return Ok(Walk::Skip);
            }
            let digest = match found.meta.kind {
                Kind::File => found.digest()?,
                Kind::Symlink => behind_link(root, &self.folder.concat(found.path)),
                _ => return Ok(Walk::Enter),
            };
            now.insert(found.path.clone(), digest);
            Ok(Walk::Enter)
        })?;
        let mut before = now.clone();
        for (path, edit) in edits {
            if now.get(path) == Some(&Digest::of(edit.new.bytes())) {
                before.remove(path);
                before.extend(edit.replaces.map(|old| (path.clone(), old)));
            }
        }
        Ok(before)
    }
}

/// The digest of the working tree's file that a link leads to. Anything else counts by its place.
fn behind_link(root: &Dir, link: &RelPath) -> Digest {
    let file = resolve(root, link).and_then(|real| super::destination::content(root, &real));
    let place = || real_path(&root.path().join(link)).into_os_string().into_encoded_bytes();
    Digest::of(file.ok().flatten().unwrap_or_else(place))
}

/// The overlay's files by their real paths, but for those that are as the incumbent had them.
fn real_edits(root: &Dir, files: &FileSet, overlay: &PlannedOverlay) -> Edits {
    let edits = files.iter().flat_map(|(path, new)| {
        let replaces = overlay.replaces.get(path).copied().flatten();
        // A path that cannot be used is refused when its destination is found.
        let real = resolve(root, path).ok();
        let is_idle = replaces == Some(Digest::of(new.bytes()))
            && real.as_ref().is_none_or(|real| !Destination::changes_mode(root, real, new));
        // The file may itself be a link out of its skill.
        let places = real.into_iter().chain([root.through_links(path)]).filter(move |_| !is_idle);
        places.map(move |place| (place, Edit { replaces, new: new.clone() }))
    });
    edits.collect()
}

/// The folders of each skill, as the agents come upon them. Skills are looked for at the top of the
/// tree, and in each folder such as `web` where one of `paths` has `web/.claude/skills`.
fn skills<'a>(
    root: &Dir,
    paths: impl Iterator<Item = &'a RelPath>,
) -> BTreeMap<PathBuf, Vec<RelPath>> {
    let folders = Conventions::of_any_agent(|agent| agent.skill_folders);
    let holds_skills = |above: &&Path| folders.iter().any(|folder| above.ends_with(folder));
    let nested = paths.flat_map(|path| path.ancestors().filter(holds_skills));
    let tops = nested.filter_map(|folder| folder.ancestors().nth(2)).chain([Path::new("")]);
    let mut skills = BTreeMap::<_, Vec<_>>::new();
    for top in BTreeSet::from_iter(tops) {
        for folder in folders.iter().map(|folder| RelPath::literal(folder).inside(top)) {
            let listed = root.path().join(&folder).read_dir().into_iter().flatten().flatten();
            for name in listed.filter(|it| it.path().is_dir()).map(|it| it.file_name()) {
                skills.entry(top.join(&name)).or_default().push(folder.child(&name));
            }
        }
    }
    skills
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::sys::safe_fs::FileLabel;

    /// What the overlay adds to twins, and then what it leaves alone. `c` and `a` are the copies of
    /// a skill, and start with one file, `S.md`, which holds `old`. The overlay replaces that.
    fn found(script: &str, overlay: &[(&str, &str)]) -> String {
        let dir = tempfile::tempdir().unwrap();
        let [c, a] = [".claude/skills/x", ".agents/skills/x"];
        let script =
            format!("c={c} a={a}; mkdir -p $c $a; printf old | tee $c/S.md > $a/S.md; {script}");
        let made = Command::new("sh").args(["-ec", &script]).current_dir(&dir).status();
        assert!(made.unwrap().success());
        let path = |it: &str| RelPath::new(it.replace("$c", c).replace("$a", a)).unwrap();
        let files = FileSet::from_iter(overlay.iter().map(|(at, it)| (path(at), Entry::file(it))));
        let old =
            |path: &RelPath| (path.clone(), path.ends_with("S.md").then(|| Digest::of("old")));
        let planned = PlannedOverlay {
            digest: Digest::of(""),
            repo: PathBuf::new(),
            replaces: files.keys().map(old).collect(),
            mirrors: BTreeMap::new(),
            stale: Vec::new(),
        };
        let root = Dir::open(real_path(dir.path()), FileLabel::named("test")).unwrap();
        let found = WithTwins::find(&root, &files, &planned).unwrap();
        let added = found.files.iter().filter(|(path, entry)| files.get(path) != Some(entry));
        let words = added.map(|(path, _)| format!("+{path}"));
        let words = words.chain(found.left_alone.keys().map(|path| format!("!{path}")));
        Vec::from_iter(words).join(" ").replace(c, "$c").replace(a, "$a")
    }

    #[test]
    fn only_an_identical_copy_follows_an_edit() {
        for (script, expected) in [
            ("", "+$a/S.md"),
            ("printf new > $c/S.md", "+$a/S.md"),
            ("touch $a/.DS_Store; chmod +x $a/S.md", "+$a/S.md"),
            ("echo mine > $a/S.md", "!$a"),
            ("touch $a/notes.md", "!$a"),
            ("touch $c/notes.md", "!$a"),
            ("rm -r $a", ""),
            ("rm -r .agents/skills; ln -s ../.claude/skills .agents", ""),
            ("mv $a shared; ln -s ../../shared $a", "+shared/S.md"),
            ("mv $c shared; ln -s ../../shared $c", "+$a/S.md"),
            ("mv $c/S.md .; ln -s ../../../S.md $c", "+$a/S.md"),
            ("rm -r $a; ln -s .. above; ln -s ../../above $a", "!$a"),
        ] {
            assert_eq!(found(script, &[("$c/S.md", "new")]), expected, "{script}");
        }
    }

    #[test]
    fn twins_share_the_overlays_edits_unless_those_clash() {
        assert_eq!(found("", &[("$c/S.md", "new"), ("$a/b/c.md", "")]), "+$a/S.md +$c/b/c.md");
        assert_eq!(found("", &[("$c/S.md", "new"), ("$a/S.md", "old")]), "+$a/S.md");
        assert_eq!(found("", &[("$c/S.md", "new"), ("$a/S.md", "new")]), "");
        assert_eq!(found("", &[("$c/S.md", "new"), ("$a/S.md", "other")]), "!$a !$c");
        let nested = "mkdir web; cp -r .claude .agents web";
        assert_eq!(found(nested, &[("web/$c/S.md", "new")]), "+web/$a/S.md");
    }
}
