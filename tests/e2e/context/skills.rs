//! Skills: where they are found, how they are listed, and what loading one gives.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use oda_tests::{Fixture, SESSION};
use serde_json::json;

use super::{as_saved, first_step, told};

const KIND: &str = "skill-catalog";

/// Writes a skill under `root`, and gives its folder.
fn skill(oda: &Fixture, root: impl AsRef<Path>, name: &str, description: &str) -> PathBuf {
    let folder = oda.path(root).join(name);
    oda.write(
        folder.join("SKILL.md"),
        format!("---\nname: {name}\ndescription: {description}\n---\nBody of {name}.\n"),
    );
    folder
}

fn listed(catalog: Option<String>) -> Vec<String> {
    catalog.unwrap().lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn the_first_root_that_has_a_name_wins() {
    let oda = Fixture::new();
    oda.config(&format!("skills.paths = [{:?}]", oda.outside));
    let (own, personal) = (oda.home.join("skills"), oda.user_home.join(".agents/skills"));
    let roots = [Path::new(".oda/skills"), Path::new(".agents/skills"), &oda.outside, &own, &personal];
    for (rank, root) in roots.iter().enumerate() {
        for name in 0..=rank {
            skill(&oda, root, &format!("skill-{name}"), &format!("From root {rank}."));
        }
    }
    let expected: Vec<String> = (0..5).map(|rank| format!("- skill-{rank}: From root {rank}.")).collect();
    assert_eq!(listed(first_step(&oda, KIND).0), expected);
}

#[test]
fn loading_gives_the_body_and_the_folder() {
    let oda = Fixture::new();
    oda.write(".git", "");
    oda.write("app/main.rs", "");
    let folder = skill(&oda, ".agents/skills", "release", "Cut a release.");
    skill(&oda, ".oda/skills", "manual", "Only for people.\ndisable-model-invocation: true");
    skill(&oda, oda.home.join("skills"), "manual", "Shadowed.");
    let mut sdk = oda.sdk_with(&["sdk"], json!({"cwd": oda.path("app")}));

    let loaded = sdk.tool("skill", json!({"name": "release"})).ok();
    assert!(loaded.ends_with(&format!("{}\n\nBody of release.", folder.display())), "{loaded}");
    for name in ["manual", "absent", "../skills/release"] {
        assert!(sdk.tool("skill", json!({"name": name})).err().contains(&format!("unknown skill {name:?}")));
    }
    let catalogs = told(&sdk.events(SESSION), KIND);
    assert!(
        catalogs.len() == 1 && catalogs[0].contains("- release: Cut a release.") && !catalogs[0].contains("manual")
    );
}

#[test]
fn without_skills_there_is_no_catalog_and_no_tool() {
    let oda = Fixture::new();
    oda.write(".agents/skills/README.md", "Not a skill.");
    oda.write(".agents/skills/drafts/notes.md", "Not a skill.");
    let (catalog, stderr) = first_step(&oda, KIND);
    assert!(catalog.is_none() && !stderr.contains("skill"), "{stderr}");
    assert!(!oda.mock.last_request().tool_names().contains(&"skill"));
}

#[test]
fn files_as_people_save_them_give_the_same_skill() {
    let oda = Fixture::new();
    let body = "Étape 1\n\n---\n\nÉtape 2";
    let with = |description: &str| format!("---\nname: NAME\ndescription: {description}\n---\n\n{body}\n");
    let mut forms = as_saved(&with("Prépare le café au lait")).to_vec();
    forms.extend(
        [
            "\"Prépare le café au lait\"",
            "'Prépare le café au lait' # a comment",
            ">\n  Prépare le café\n  au lait",
            "|-\n  Prépare le café\n  au lait\nlicense: MIT\nmetadata:\n  tags: [a, b]",
            "Prépare le café\n  au lait\ndisable-model-invocation: false",
        ]
        .map(with),
    );
    forms.push(with("Prépare le café au lait").replacen("---\n", "---  \n", 2));
    for (n, form) in forms.iter().enumerate() {
        oda.write(oda.outside.join(format!("form-{n}/SKILL.md")), form.replace("NAME", &format!("form-{n}")));
        fs::create_dir_all(oda.path(".oda/skills")).unwrap();
        symlink(oda.outside.join(format!("form-{n}")), oda.path(format!(".oda/skills/form-{n}"))).unwrap();
    }

    let mut sdk = oda.sdk();
    for (n, form) in forms.iter().enumerate() {
        let loaded = sdk.tool("skill", json!({"name": format!("form-{n}")})).ok();
        assert_eq!(loaded.split_once("\n\n").unwrap().1, body, "{form:?}");
        assert!(oda.mock.last_request().mentions(&format!("- form-{n}: Prépare le café au lait\n")), "{form:?}");
    }
}

#[test]
fn a_broken_skill_is_named_and_skipped() {
    let oda = Fixture::new();
    skill(&oda, ".oda/skills", "good", "Works.");
    let broken = [
        ("bare", "# No front matter".to_owned(), "front matter"),
        ("open", "---\nname: open\ndescription: x\n".to_owned(), "front matter"),
        ("yaml", "---\nname: yaml\ndescription: [x\n---\n".to_owned(), "line 3"),
        ("nameless", "---\ndescription: x\n---\n".to_owned(), "name"),
        ("shouting", "---\nname: Loud_Name\ndescription: x\n---\n".to_owned(), "lower-case"),
        ("blank", "---\nname: blank\ndescription: ' '\n---\n".to_owned(), "description"),
        ("deep", format!("---\nname: deep\ndescription: x\nk: {}\n---\n", "[".repeat(100_000)), "front matter"),
    ];
    for (folder, text, _) in &broken {
        oda.write(format!(".oda/skills/{folder}/SKILL.md"), text);
    }
    let (catalog, stderr) = first_step(&oda, KIND);
    assert_eq!(listed(catalog), ["- good: Works."]);
    for (folder, _, cause) in broken {
        let (_, rest) = stderr.split_once(&format!("/{folder}/SKILL.md: ")).expect(&stderr);
        assert!(rest.lines().next().unwrap().contains(cause), "{folder}: {rest}");
    }
}

#[test]
fn in_a_small_window_descriptions_give_way_to_names() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.context_window = 8192").mock.set_window(8192);
    for n in 0..40 {
        skill(&oda, ".oda/skills", &format!("skill-{n:02}"), &"é ".repeat(1000));
    }
    let lines = listed(first_step(&oda, KIND).0);
    assert_eq!(lines.len(), 40);
    assert!(lines[39].starts_with("- skill-39"));
}
