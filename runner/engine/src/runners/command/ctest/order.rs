//! Which tests must run together, and in what order.

use std::collections::{BTreeSet, HashMap};
use std::iter::successors;

use itertools::Itertools;

use super::{Properties, Test};
use crate::runners::command::Group;

fn share(these: &[String], those: &[String]) -> bool {
    these.iter().any(|name| those.contains(name))
}

impl Test {
    fn follows(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.properties, &other.properties);
        let is_after_setup = [&own.fixtures_required, &own.fixtures_cleanup]
            .iter()
            .any(|it| share(it, &theirs.fixtures_setup));
        let is_after_user = share(&own.fixtures_cleanup, &theirs.fixtures_required);
        self.name != other.name && (own.depends.contains(&other.own_name) || is_after_setup || is_after_user)
    }
}

/// Tests that share a fixture, or depend on each other, form one group. Each is in the order to run it.
pub(super) fn groups(tests: Vec<Test>, is_chosen: &dyn Fn(&Test) -> bool) -> Result<Vec<Group>, String> {
    let mut chosen: Vec<_> = (0..tests.len()).filter(|at| is_chosen(&tests[*at])).collect();
    let mut fixtures: BTreeSet<_> =
        (0..tests.len()).filter(|at| tests[*at].is_fixture() && !chosen.contains(at)).collect();
    let mut next = 0;
    while let Some(required) = chosen.get(next).map(|at| &tests[*at].properties.fixtures_required) {
        let serves =
            |own: &Properties| share(required, &own.fixtures_setup) || share(required, &own.fixtures_cleanup);
        chosen.extend(fixtures.extract_if(.., |at| serves(&tests[*at].properties)));
        next += 1;
    }
    let chosen: BTreeSet<_> = chosen.into_iter().collect();
    let tests = tests.into_iter().enumerate().filter(|(at, _)| chosen.contains(at)).map(|(_, test)| test);
    connect(tests.collect()).into_iter().map(in_order).collect()
}

fn connect(tests: Vec<Test>) -> Vec<Vec<Test>> {
    let (mut leaders, mut firsts): (Vec<_>, _) = ((0..tests.len()).collect(), HashMap::new());
    let leader = |leaders: &[usize], at| {
        successors(Some(at), |it: &usize| Some(leaders[*it]).filter(|up| up != it)).last().unwrap_or(at)
    };
    for (at, Test { own_name: name, properties: own, .. }) in tests.iter().enumerate() {
        let fixtures = own.fixtures_required.iter().chain(&own.fixtures_setup).chain(&own.fixtures_cleanup);
        let names = own.depends.iter().chain([name]);
        for tie in fixtures.map(|name| ("fixture", name)).chain(names.map(|name| ("test", name))) {
            let [one, other] = [at, *firsts.entry(tie).or_insert(at)].map(|at| leader(&leaders, at));
            leaders[one.max(other)] = one.min(other);
        }
    }
    let groups =
        tests.into_iter().enumerate().map(|(at, test)| (leader(&leaders, at), test)).into_group_map();
    groups.into_iter().sorted_by_key(|(leader, _)| *leader).map(|(_, tests)| tests).collect()
}

fn in_order(mut left: Vec<Test>) -> Result<Group, String> {
    let mut ordered = Vec::new();
    while let Some(first) = left.first() {
        let ready = left.iter().position(|test| !left.iter().any(|other| test.follows(other)));
        let ready = ready.ok_or_else(|| format!("the dependencies of {} form a cycle", first.name))?;
        ordered.push(left.remove(ready));
    }
    Ok(Group::Ctest(ordered))
}
