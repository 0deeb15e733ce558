//! Notices when failures and passes part exactly along a trait.

use gfxmatrix_results::{CaseResult, DeviceKind, Header, Verdict};
use itertools::Itertools;

struct Trait {
    name: &'static str,
    value: fn(&CaseResult, &Header) -> Option<String>,
}

const TRAITS: [Trait; 5] = [
    Trait { name: "library version", value: |result, _| Some(result.cell.library.clone()) },
    Trait { name: "toolchain", value: |result, _| Some(result.cell.toolchain.clone()) },
    Trait {
        name: "wave width",
        value: |result, header| Some(format!("wave{}", header.target(&result.cell.target)?.wave_size)),
    },
    Trait {
        name: "family",
        value: |result, header| Some(header.target(&result.cell.target)?.family.clone()),
    },
    Trait {
        name: "device",
        value: |result, _| {
            Some(
                if result.cell.device == DeviceKind::Hardware { "hardware" } else { "the emulator" }
                    .to_owned(),
            )
        },
    },
];

/// One sentence for each trait that splits `results`, all of one suite; or else for a pair of traits.
/// Only the cases that fail somewhere count.
pub(crate) fn sentences(subject: &str, results: &[&CaseResult], header: &Header) -> Vec<String> {
    let went_wrong = |result: &CaseResult| {
        result.outcome.verdict.is_failure() || result.outcome.verdict == Verdict::BuildError
    };
    let failed: Vec<_> = results.iter().copied().filter(|result| went_wrong(result)).collect();
    let cases: std::collections::HashSet<_> = failed.iter().map(|result| &result.cell.case).collect();
    let passed = results.iter().copied().filter(|result| result.outcome.verdict == Verdict::Pass);
    let passed: Vec<_> = passed.filter(|result| cases.contains(&result.cell.case)).collect();
    if passed.is_empty() {
        return Vec::new();
    }
    let values = |results: &[&CaseResult], along: &Trait| -> Vec<_> {
        results.iter().filter_map(|result| (along.value)(result, header)).unique().collect()
    };
    let sentence = |traits: Vec<&Trait>| {
        let failing: Vec<_> = traits.iter().map(|along| values(&failed, along)).collect();
        let fits = |result: &&CaseResult| {
            let has = |(along, failing): (&&Trait, &Vec<_>)| {
                (along.value)(result, header).is_some_and(|it| failing.contains(&it))
            };
            traits.iter().zip(&failing).all(has)
        };
        let passing = match traits[..] {
            [only] => values(&passed, only).join(" and "),
            _ => "everything else".to_owned(),
        };
        (!passed.iter().any(fits)).then(|| {
            let names = traits.iter().map(|along| along.name).join(" and ");
            let failing = failing.iter().map(|values| values.join(" and ")).join(" with ");
            format!("In {subject}, failures split exactly by {names}: these cases fail on {failing}, and pass on {passing}.")
        })
    };
    let single: Vec<_> = TRAITS.iter().combinations(1).filter_map(sentence).collect();
    if single.is_empty() {
        TRAITS.iter().combinations(2).find_map(sentence).into_iter().collect()
    } else {
        single
    }
}
