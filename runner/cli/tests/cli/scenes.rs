//! `gfxmatrix scene`.

use crate::project::{Project, assert_has};

#[test]
fn a_cases_scene_is_its_generators_and_reads_back_the_same() {
    let project = Project::empty();
    project.call("init", 0);
    let generated = project.call("scene surfels --count 42 --seed 158", 0);
    assert_eq!(generated.lines().filter(|line| line.starts_with("f ")).count(), 42);
    assert_ne!(project.call("scene surfels --count 42", 0), generated);

    assert_has(&project.call("scene --case lbvh/surfels-42 --out case.obj", 0), "Wrote 42 triangles");
    assert_eq!(project.read("case.obj"), generated);
    assert_eq!(project.call("scene case.obj", 0), generated);
}

#[test]
fn a_file_is_cut_into_triangles_of_which_some_are_kept() {
    let project = Project::empty();
    let corners = "v 0 0 0\nv 1 0 0\nv 1 1.5 0\nv 0 1 -2\n";
    project.write("quad.obj", &format!("{corners}f -4 -3 -2 -1\n"));
    assert_eq!(project.call("scene quad.obj", 0), format!("{corners}f 1 2 3\nf 1 3 4\n"));
    assert_eq!(project.call("scene quad.obj --keep 1", 0), format!("{corners}f 1 3 4\n"));
}

#[test]
fn what_names_no_single_scene_is_refused() {
    let project = Project::empty();
    project.call("init", 0);
    for (arguments, cause) in [
        ("surfel --count 1", "`surfels`"),
        ("surfels", "`count`"),
        ("missing.obj", "missing.obj"),
        ("mesh --count 2 --out mesh.PLY", "OBJ only"),
        ("--case '*/surfels-42'", "3 selected cases have a scene"),
        ("--suite stream-k --case '*'", "no selected case has a scene"),
    ] {
        assert_has(&project.call(&format!("scene {arguments}"), 2), cause);
    }
}
