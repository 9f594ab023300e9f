//! Skills: where each copy lies, whether the agent loads it, and what shows that it arrived.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::excerpts::{TELLING, lines, longest, needle, phrases};
use super::survey::{ArmOnTask, Survey, read_text, real_folder};
use super::{ContextItem, ContextKind, Due};
use crate::agent::{Conventions, FrontMatter, SkillListing};
use crate::model::context::ContextLabel;
use crate::model::{Digest, Hasher, RelPath, Result};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};
use crate::task::inputs::configuration::agent_folder;

/// Where any of the agents looks for skills.
pub static FOLDERS: LazyLock<Vec<&str>> =
    LazyLock::new(|| Conventions::of_any_agent(|agent| agent.skill_folders));
const FILE: &str = "SKILL.md";

/// One copy of a skill.
#[derive(Debug)]
pub struct Skill {
    /// Its folder, as an agent would come upon it.
    path: RelPath,
    /// Its real folder in the workspace. A plugin's has none.
    pub place: Option<RelPath>,
    pub text: String,
    front: FrontMatter,
    /// Of all its files, but for the front matter.
    rest: Digest,
    /// Whether it lies where this agent looks.
    pub is_loaded: bool,
    listed: Listed,
    listing: SkillListing,
}

/// When the agent would tell the model of a skill, were that where it looks.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Listed {
    AtTheStart,
    /// Once it works in some part of the tree.
    Later,
    Never,
}

pub fn find(start: &ArmOnTask) -> Result<Vec<Skill>> {
    let (root, conventions) = (start.root, start.agent.conventions());
    let foreign = FOLDERS.iter().filter(|folder| !conventions.skill_folders.contains(folder));
    let mut skills: Vec<Skill> = Vec::new();
    for folder in conventions.skill_folders.iter().chain(foreign) {
        for path in children(root, &RelPath::literal(folder))? {
            let Some(mut skill) = Skill::read(start, root, path)? else { continue };
            let is_shadowed = conventions.listing == SkillListing::Names
                && skills.iter().any(|first| first.name() == skill.name());
            skill.is_loaded = conventions.skill_folders.contains(folder) && !is_shadowed;
            if skill.is_loaded || skills.iter().all(|known| known.place != skill.place) {
                skills.push(skill);
            }
        }
    }

    let added = start.own.iter().filter(|path| path.ends_with(FILE));
    for path in added.filter_map(|path| RelPath::new(path.parent()?).ok()) {
        if !path.is_under(skills.iter().flat_map(|skill| &skill.place))
            && let Some(mut skill) = Skill::read(start, root, path)?
        {
            // As in `web/.claude/skills`.
            let is_nested = |folder: &&str| skill.path.with_file_name("").ends_with(folder);
            if conventions.skill_folders.iter().any(is_nested) {
                (skill.is_loaded, skill.listed) = (true, Listed::Later);
            }
            skills.push(skill);
        }
    }

    if let Some(plugins) = start.plugins {
        let plugins = Dir::open(plugins, FileLabel::CACHED)?;
        for name in plugins.names()? {
            for path in children(&plugins, &RelPath::within(None, &name).child("skills".as_ref()))?
            {
                let skill = Skill::read(start, &plugins, path)?;
                skills.extend(skill.map(|it| Skill { place: None, is_loaded: true, ..it }));
            }
        }
    }
    Ok(skills)
}

fn children(root: &Dir, folder: &RelPath) -> Result<Vec<RelPath>> {
    let Some(real) = real_folder(root, folder) else { return Ok(Vec::new()) };
    Ok(root.folder(&real)?.names()?.iter().map(|name| folder.child(name)).collect())
}

impl Skill {
    fn read(start: &ArmOnTask, root: &Dir, path: RelPath) -> Result<Option<Self>> {
        let file = read_text(root, &path.child(FILE.as_ref()));
        let Some(((_, text), place)) = file.zip(real_folder(root, &path)) else { return Ok(None) };
        let (front, body) = FrontMatter::split(&text);
        let mut rest = Hasher::new("skill");
        rest.field(body);
        root.folder(&place)?.walk(|found| {
            if found.meta.kind != Kind::Folder && found.path.as_os_str() != FILE {
                let entry = found.entry(u64::MAX)?;
                rest.field(found.path.as_bytes()).field(entry.mode()).field(entry.bytes());
            }
            Ok(Walk::Enter)
        })?;
        let conventions = start.agent.conventions();
        let listed = match conventions.can_unlist {
            true if front.disable_model_invocation => Listed::Never,
            true if front.has_paths => Listed::Later,
            _ => Listed::AtTheStart,
        };
        let (place, rest, listing) = (Some(place), rest.finish(), conventions.listing);
        Ok(Some(Self { path, place, text, front, rest, is_loaded: false, listed, listing }))
    }

    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn description(&self) -> &str {
        self.front.description.as_deref().unwrap_or_default()
    }

    fn has_the_content_of(&self, other: &Skill) -> bool {
        self.text == other.text && self.rest == other.rest
    }

    fn is_listed(&self) -> bool {
        self.is_loaded && self.listed == Listed::AtTheStart
    }

    /// This copy as another arm has it.
    fn in_arm<'a>(&self, other: &'a Survey) -> Option<&'a Skill> {
        other.skills.iter().find(|skill| skill.path == self.path)
    }

    /// Lines that reach the model only when the skill is used. One with a `$` may have its
    /// arguments filled in.
    fn body(&self) -> impl Iterator<Item = &str> {
        let is_telling = |line: &&str| line.len() >= TELLING && !line.contains('$');
        let body = lines(FrontMatter::split(&self.text).1).filter(is_telling);
        body.filter(|line| !self.description().contains(line))
    }

    /// Its entry in the agent's list of skills, which is more than its bare name.
    fn entry(&self) -> Vec<String> {
        let name = self.name();
        let mut forms = match self.listing {
            SkillListing::Names => {
                let ends = [": ", " (", "\n"];
                ends.iter()
                    .flat_map(|end| ["- ", ":"].map(|it| format!("{it}{name}{end}")))
                    .collect()
            }
            SkillListing::Paths => vec![format!("/{name}/{FILE}")],
            SkillListing::Locations => {
                self.place.iter().chain([&self.path]).map(|it| format!("{it}/{FILE}")).collect()
            }
        };
        forms.extend(
            phrases(self.description()).into_iter().take(1).filter(|it| it.len() >= TELLING),
        );
        forms
    }

    /// What shows that this copy arrived as it is, and not as the other arms have it.
    fn evidence(&self, all: &[Survey]) -> Vec<String> {
        let rivals = all.iter().filter_map(|other| self.in_arm(other));
        let rivals: Vec<&Skill> = rivals.filter(|it| !it.has_the_content_of(self)).collect();
        let mut new_phrases = phrases(self.description());
        new_phrases.retain(|it| rivals.iter().all(|rival| !rival.description().contains(it)));
        new_phrases.truncate(8);

        if self.is_listed() {
            // A new body is seen only once the skill is used, so its entry has to be enough.
            let only_the_head_is_new = !rivals.is_empty()
                && rivals.iter().all(|rival| rival.rest == self.rest && rival.is_listed());
            let shows = self.listing != SkillListing::Paths && !new_phrases.is_empty();
            return if only_the_head_is_new && shows { new_phrases } else { self.entry() };
        }
        new_phrases.retain(|phrase| phrase.len() >= TELLING);
        let is_new = |line: &&str| rivals.iter().all(|rival| !rival.text.contains(line));
        new_phrases.into_iter().chain(longest(self.body().filter(is_new))).collect()
    }
}

/// One item for each name. `all` are the surveys of every arm on this task, `survey` among them.
pub fn items(survey: &Survey, all: &[Survey]) -> Vec<(ContextLabel, ContextItem)> {
    let names: BTreeSet<String> = survey.skills.iter().map(Skill::name).collect();
    names
        .into_iter()
        .map(|name| (ContextLabel::Skill(name.clone()), item(&name, survey, all)))
        .collect()
}

fn item(name: &str, survey: &Survey, all: &[Survey]) -> ContextItem {
    let copies: Vec<&Skill> = survey.skills.iter().filter(|it| it.name() == name).collect();
    let digest =
        Digest::of_json(&Vec::from_iter(copies.iter().map(|it| (&it.path, &it.text, it.rest))));
    let is_changed = |copy: &&Skill| {
        all.iter().any(|other| copy.in_arm(other).is_none_or(|it| !it.has_the_content_of(copy)))
    };
    let is_unchanged = !copies.iter().any(is_changed);
    let (changed, steady): (Vec<&Skill>, Vec<&Skill>) = match is_unchanged {
        true => (copies, Vec::new()),
        false => copies.iter().copied().partition(is_changed),
    };
    let offered =
        |kind, needles| ContextItem { is_unchanged, ..ContextItem::new(kind, digest, needles) };

    let twin = steady.iter().find(|copy| copy.is_loaded);
    let mut needles: Vec<String> = changed.iter().flat_map(|copy| copy.evidence(all)).collect();
    if twin.is_none() {
        // A plugin, or a search below the agent's own folder, may load it after all.
        let strays = changed.iter().filter(|copy| !copy.is_loaded);
        needles.extend(strays.flat_map(|copy| copy.entry()).filter(|it| !it.contains(name)));
        let is_below_own = |copy: &&&Skill| copy.listing != SkillListing::Names && !copy.is_loaded;
        let tails = changed.iter().filter(is_below_own).filter_map(|copy| {
            let below = FOLDERS.iter().find_map(|it| copy.path.strip_prefix(it).ok())?;
            (below.iter().count() > 1).then(|| format!("{}/{FILE}", below.display()))
        });
        needles.extend(tails);
    }
    let known = survey.spoken().chain(steady.iter().map(|copy| copy.text.as_str()));
    needles.retain(|needle| !known.clone().any(|text| text.contains(needle)));

    let is_called = survey.spoken().flat_map(str::lines).any(|line| calls(line, name));
    let is_pointed_to =
        |copy: &&Skill| survey.spoken().any(|it| it.contains(&copy.path.to_string()));
    let is_awaited = |copy: &&Skill| match copy.listed {
        _ if !copy.is_loaded => twin.is_none() && is_pointed_to(copy),
        Listed::Never => {
            let others = survey.skills.iter().filter(|it| it.name() != name);
            survey.spoken().chain(others.map(|it| it.text.as_str())).any(|it| it.contains(name))
        }
        Listed::Later | Listed::AtTheStart => true,
    };
    if changed.iter().any(|copy| copy.is_listed()) {
        // The instructions quote all that its entry holds, so the entry has to serve.
        if needles.is_empty() {
            needles = changed.iter().flat_map(|copy| copy.entry()).collect();
        }
        return ContextItem { due: Due::AtTheStart, ..offered(ContextKind::Needed, needles) };
    }
    if changed.iter().any(is_awaited) {
        return offered(ContextKind::OnDemand, needles);
    }
    let is_meant = match twin {
        Some(twin) => changed.iter().any(|copy| !copy.has_the_content_of(twin)),
        None => is_called,
    };
    let is_foreign = |copy: &Skill| {
        !copy.is_loaded && FOLDERS.iter().any(|it| copy.path.with_file_name("").as_path() == *it)
    };
    let is_sealed_off = |copy: &&Skill| {
        is_foreign(copy) && agent_folder(&copy.path).is_some_and(|it| !survey.points_to(it))
    };
    let may_be_found = |copy: &&Skill| {
        let place = copy.path.with_file_name("").display().to_string();
        is_foreign(copy) && !is_sealed_off(copy) || survey.spoken().any(|it| it.contains(&place))
    };
    let kind = if is_meant { ContextKind::Needed } else { ContextKind::Stray };
    ContextItem {
        misplaced: changed.iter().find(|copy| !copy.is_loaded).map(|copy| copy.path.clone()),
        is_out_of_reach: changed.iter().all(is_sealed_off),
        due: if changed.iter().any(may_be_found) { Due::Later } else { Due::Never },
        ..offered(kind, needles)
    }
}

/// Whether a line asks for the skill by its name, rather than uses that word.
fn calls(line: &str, name: &str) -> bool {
    let words: Vec<&str> = line
        .split(|c: char| !c.is_alphanumeric() && !"-_/$".contains(c))
        .filter(|it| !it.is_empty())
        .collect();
    let is_skill = |word: &str| word.eq_ignore_ascii_case("skill");
    words.iter().any(|word| word.strip_prefix(['/', '$']) == Some(name))
        || words.windows(2).any(|pair| pair.contains(&name) && pair.iter().any(|it| is_skill(it)))
}

/// For each skill, the lines that show it in use. Skills often share a paragraph, which then shows
/// neither.
pub fn bodies(survey: &Survey) -> BTreeMap<String, Vec<String>> {
    let mut owners = BTreeMap::<&str, BTreeSet<String>>::new();
    for skill in &survey.skills {
        for line in lines(&skill.text) {
            owners.entry(needle(line)).or_default().insert(skill.name());
        }
    }
    let is_own = |line: &&str| {
        owners.get(needle(line)).is_none_or(|skills| skills.len() == 1)
            && !survey.spoken().any(|text| text.contains(line))
    };
    let mut bodies = BTreeMap::new();
    // The copy that the agent loads comes first.
    for skill in &survey.skills {
        bodies.entry(skill.name()).or_insert_with(|| longest(skill.body().filter(is_own)));
    }
    bodies
}

pub fn aliases(survey: &Survey) -> BTreeMap<String, String> {
    let names = survey.skills.iter().filter_map(|it| Some((it.front.name.clone()?, it.name())));
    names.filter(|(name, folder)| name != folder).collect()
}
