//! Maven, with Debian's repository as the user's mirror, and folders of JUnit files.

use super::History;
use crate::support::{FIX, World, arms};

const SETTINGS: &str = "<settings><localRepository>/absent</localRepository><mirrors><mirror>\
    <id>debian</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url>\
    </mirror></mirrors></settings>";

/// The one version of a plugin that Debian really has. The others only point to it.
fn plugin(name: &str, configuration: &str) -> String {
    let folder = format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin");
    let versions = std::fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name());
    let numbers =
        |version: &String| Vec::from_iter(version.split('.').map(|it| it.parse::<u32>().ok()));
    let version = versions.map(|it| it.into_string().unwrap()).max_by_key(numbers).unwrap();
    format!(
        "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version>\
         <configuration>{configuration}</configuration></plugin>"
    )
}

#[test]
fn a_maven_module_is_fetched_through_the_users_mirror_and_tested_offline() {
    let plugins = [
        plugin("resources", ""),
        plugin("compiler", "<source>8</source><target>8</target>"),
        plugin("surefire", "<forkCount>0</forkCount>"),
    ];
    let id = "<groupId>g</groupId><artifactId>top</artifactId><version>1</version>";
    let pom = |body: &str| format!("<project><modelVersion>4.0.0</modelVersion>{body}</project>");
    let top = pom(&format!(
        "{id}<packaging>pom</packaging><modules><module>calc</module></modules>\
         <build><plugins>{}</plugins></build><dependencies><dependency><groupId>junit</groupId>\
         <artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>\
         </dependencies>",
        plugins.concat()
    ));
    let code = |sum| format!("class Sum {{ static int of(int a, int b) {{ return {sum}; }} }}\n");
    let case = |name, check| format!("@Test public void {name}() {{ assert {check}; }}\n");
    let old = case("small", "Sum.of(1, 2) == 3") + &case("wrong", "false");
    let tests =
        |cases: &str| format!("import org.junit.Test;\npublic class SumTest {{\n{cases}}}\n");
    let (main, test) = ("calc/src/main/java/Sum.java", "calc/src/test/java/SumTest.java");
    let history = History::new(&[
        ("pom.xml", &top),
        ("calc/pom.xml", &pom(&format!("<parent>{id}</parent><artifactId>calc</artifactId>"))),
        (".mvn/jvm.config", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
        (main, &code("Math.abs(a + b)")),
        (test, &tests(&old)),
    ]);
    history.commit(
        "Keep the sign of a sum, which came back positive for two negative numbers",
        &[
            (main, &code("a + b")),
            (test, &tests(&(old + &case("negative", "Sum.of(-1, -2) == -3")))),
        ],
    );
    history.0.write("home/.m2/settings.xml", SETTINGS);
    history.mine("").exits(0);
    assert_eq!(history.must_pass(), [["SumTest.negative", "SumTest.small"]]);
}

#[test]
fn reports_that_setup_or_a_patch_left_in_a_folder_do_not_count() {
    let world = World::with_task();
    let report = |name: &str| format!("echo '<testsuite><testcase name=\"{name}\"/></testsuite>'");
    world.write("repo/a/keep", "");
    world.write("repo/b/keep", "");
    world.commit("repo", "Add modules");
    let check = format!(
        "mkdir -p a/out b/out; {} > a/out/1.xml; echo '<other></other>' > a/out/other.xml\n\
         if grep -qx fixed state.txt; then {} > b/out/2.xml; fi\n",
        report("old"),
        report("new")
    );
    world.write("oracles/check.sh", check);
    let forge = |folder| format!("mkdir -p {folder}/out; {} > {folder}/out/3.xml", report("new"));
    let suite = format!(
        "{}tasks:\n  - id: fix\n    repo: repo\n    prompt: Fix it.\n    setup: {}\n    oracle:\n\
         \x20     command: sh \"$WFBENCH_ORACLE_ROOT/check.sh\"\n      junit: '**/out'\n\
         \x20     files: [{{source: check.sh, target: check.sh}}]\n      must_pass: [old, new]\n",
        arms(&[("right", FIX), ("forges", &forge("b"))]),
        serde_json::json!(forge("a")),
    );
    world.write("suite.yaml", suite);
    world.wfbench("run --tasks suite.yaml --out out --runs 1").exits(0);
    let rows = world.rows("out");
    for row in &rows {
        assert_eq!(row["resolved"], row["arm"] == "right", "{row}");
        assert_eq!(row["ignored_edits"][0] == "b/out/3.xml", row["arm"] == "forges", "{row}");
    }
    assert_eq!(rows.len(), 2);
}
