//! Made-up home folders, laid out as each installer lays them out.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::{Network, Toolchains};

struct Home(tempfile::TempDir);

impl Home {
    fn with(programs: &[&str]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write("repo/.git/HEAD", "");
        programs.iter().for_each(|program| home.write(program, ""));
        home
    }

    fn at(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative)
    }

    /// `~` in `content` is this home.
    fn write(&self, relative: &str, content: &str) {
        let path = self.at(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, self.expand(content)).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn link(&self, relative: &str, target: &str) {
        fs::create_dir_all(self.at(relative).parent().unwrap()).unwrap();
        symlink(self.expand(target), self.at(relative)).unwrap();
    }

    fn python(&self, prefix: &str) {
        for file in ["bin/python", "bin/python3", "lib/python3/os.py"] {
            self.write(&format!("{prefix}/{file}"), "");
        }
    }

    fn expand(&self, text: &str) -> String {
        text.replace("~/", self.at("").to_str().unwrap())
    }

    fn environment(&self, variables: &[(&str, &str)]) -> Environment {
        let all = [("HOME", "~/")].iter().chain(variables);
        all.map(|(name, value)| (*name, self.expand(value))).collect()
    }

    fn toolchains(&self, path: &str) -> Toolchains {
        Toolchains::within(&self.environment(&[("PATH", path)]), &self.at("repo"))
    }

    /// Those of `paths` that are in this home, from there.
    fn own<'a>(&self, paths: &'a [PathBuf]) -> Vec<&'a str> {
        let inside = paths.iter().filter_map(|path| path.strip_prefix(self.at("")).ok());
        inside.map(|path| path.to_str().unwrap()).collect()
    }
}

#[test]
fn pyenv_gives_the_version_that_the_repository_asks_for() {
    let home = Home::with(&[".pyenv/shims/python3"]);
    for version in ["3.1.4", "3.11.7", "3.12.9", "3.12.10"] {
        home.python(&format!(".pyenv/versions/{version}"));
    }
    home.write(".pyenv/version", "3.11.7\n");
    let by_default = home.toolchains("~/.pyenv/shims");
    assert_eq!(home.own(&by_default.mounts), [".pyenv/versions/3.11.7"]);

    for (file, expected) in [
        ("3.12\n", vec![".pyenv/versions/3.12.10/bin"]),
        ("\u{feff}# old\r\n\r\n3.1\r\n", vec![".pyenv/versions/3.1.4/bin"]),
        ("3.12.9\n3.11\n", vec![".pyenv/versions/3.12.9/bin", ".pyenv/versions/3.11.7/bin"]),
        ("system\n", vec![]),
        ("../../repo\n", vec![".pyenv/versions/3.11.7/bin"]),
    ] {
        home.write("repo/.python-version", file);
        let chosen = home.toolchains("~/.pyenv/shims");
        assert_eq!(home.own(&chosen.path), expected, "{file:?}");
        assert_eq!(chosen.digest == by_default.digest, file.starts_with(".."), "{file:?}");
        assert_eq!(chosen.version_fallbacks.len(), usize::from(file.starts_with("..")), "{file:?}");
    }
}

#[test]
fn nvm_is_shown_without_its_registry_token() {
    let home = Home::with(&[".nvm/v22/bin/node", ".nvm/v22/include/node/node.h"]);
    assert_eq!(home.own(&home.toolchains("~/.nvm/v22/bin").mounts), [".nvm/v22"]);
    home.write(".nvm/v22/etc/npmrc", "_authToken=made-up-token");
    let mounts = home.toolchains("~/.nvm/v22/bin").mounts;
    assert_eq!(home.own(&mounts), [".nvm/v22/bin", ".nvm/v22/include"]);
}

#[test]
fn only_the_known_tools_of_a_personal_folder_are_shown() {
    let home = Home::with(&[".local/bin/uv", ".local/bin/deploy", ".local/lib/node_modules/x"]);
    home.python(".local/share/uv/python/cpython-3.9.2-linux");
    home.python(".local/share/uv/python/cpython-3.12.1-linux");
    let found = home.toolchains("~/.local/bin");
    let [new, old] =
        ["3.12.1", "3.9.2"].map(|v| format!(".local/share/uv/python/cpython-{v}-linux"));
    assert_eq!(home.own(&found.mounts), [".local/bin/uv", &new, &old]);
    assert_eq!(home.own(&found.path), [".local/bin", &(new + "/bin"), &(old + "/bin")]);
}

#[test]
fn a_linked_runtime_runs_from_its_own_folder() {
    let home = Home::with(&["sdk/go/bin/go", "sdk/go/pkg/tool/link"]);
    home.link("bin/go", "../sdk/go/bin/go");
    let found = home.toolchains("~/bin");
    assert_eq!(home.own(&found.mounts), ["sdk/go"]);
    assert_eq!(home.own(&found.path), ["sdk/go/bin", "bin"]);
}

#[test]
fn a_pipx_tool_brings_its_interpreter_but_does_not_put_it_on_path() {
    let home = Home::with(&["pipx/poetry/bin/poetry"]);
    home.python("pythons/3.12.1");
    home.link("pythons/3.12", "3.12.1");
    home.write("pipx/poetry/pyvenv.cfg", "home = ~/pythons/3.12/bin\n");
    home.link("pipx/poetry/bin/python", "~/pythons/3.12/bin/python");
    home.link(".local/bin/poetry", "~/pipx/poetry/bin/poetry");
    let found = home.toolchains("~/.local/bin");
    assert_eq!(home.own(&found.mounts), [".local/bin/poetry", "pipx/poetry", "pythons/3.12"]);
    assert_eq!(home.own(&found.path), [".local/bin"]);
}

#[test]
fn the_repositorys_own_venv_gives_way_to_the_interpreter_behind_it() {
    let home = Home::with(&["repo/.venv/bin/python3", "repo/node_modules/.bin/jest"]);
    home.python("python");
    home.write("repo/.venv/pyvenv.cfg", "home = ~/python/bin\n");
    let found = home.toolchains("~/repo/.venv/bin:~/repo/node_modules/.bin:.:");
    assert_eq!(home.own(&found.mounts), ["python"]);
    assert_eq!(home.own(&found.path), ["python/bin"]);
}

#[test]
fn neither_the_home_folder_nor_a_checkout_passes_for_an_installation() {
    let home = Home::with(&["pyvenv.cfg", "bin/x", "app/bin/x", "app/pyvenv.cfg", "app/.git/HEAD"]);
    home.link("bin/node", "node");
    assert_eq!(home.own(&home.toolchains("~/bin:~/app/bin:~/absent").mounts), [""; 0]);
}

#[test]
fn registry_settings_arrive_outside_home_and_their_secrets_are_known() {
    let home = Home::with(&["ca.pem"]);
    home.write(".npmrc", "//npm.test/:_authToken=${CI_NPM}\nalways-auth=true\ncafile=~/ca.pem\n");
    home.write(".config/pip/pip.conf", "[global]\nindex-url = https://me:pip-pass@pypi.test/\n");
    home.write(".netrc", "machine go.test login me password netrc-pass\n");
    home.write(".cargo/config.toml", "build.target-dir = '/t'\nregistries.our-own.index = 'x'\n");
    let tokens = "registry.token = 'publishing'\nregistries.our-own.token = 'cargo-token'\n";
    home.write(".cargo/credentials.toml", tokens);
    home.write(".m2/settings.xml", "<password>mvn&amp;pass</password><value>${env.CI_MVN}</value>");
    home.write(
        ".bundle/config",
        "---\nBUNDLE_GEMS__TEST: \"me:gem-pass\"\nBUNDLE_GEM__CI: github\n",
    );
    let network = Network::within(&home.environment(&[
        ("CI_MVN", "mvn-token"),
        ("BUNDLE_OTHER__TEST", "gem-token"),
        ("CI_NPM", "npm-token"),
        ("https_proxy", "http://me:proxy-pass@proxy.test:3128"),
        ("SSL_CERT_FILE", "~/ca.pem"),
        ("PIP_CACHE_DIR", "~/pip"),
        ("ANTHROPIC_API_KEY", "made-up-key"),
    ]));

    for secret in ["npm-token", "pip-pass", "netrc-pass", "cargo-token", "proxy-pass"] {
        assert!(network.secrets.iter().any(|known| known == secret), "{secret}");
    }
    for secret in ["mvn&pass", "mvn-token", "gem-pass", "gem-token"] {
        assert!(network.secrets.iter().any(|known| known == secret), "{secret}");
    }
    assert!(!network.secrets.iter().any(|known| known == "github"));
    assert_eq!(network.env["CARGO_REGISTRIES_OUR_OWN_INDEX"], "x");
    for left_out in ["made-up-key", "publishing", "/t", &home.expand("~/pip")] {
        assert!(!network.env.values().any(|value| value == left_out), "{left_out}");
    }
    for (variable, file) in [("NPM_CONFIG_USERCONFIG", ".npmrc"), ("NETRC", ".netrc")] {
        let inside = Path::new(&network.env[variable]);
        assert!(inside.starts_with("/run/wfbench/network"));
        assert!(network.mounts.contains(&(home.at(file), inside.into())));
    }
    assert!(
        network.mounts.contains(&(home.at("ca.pem"), network.env["SSL_CERT_FILE"].clone().into()))
    );
}
